# The price book: US dollars per million tokens, and what each model can do.
# A key that is left out is unknown. docs/method/billing.md gives the sources and the format.
date: 2027-01-02
container: { usd_per_hour: 0.05, minimum_minutes: 5, free_hours_per_month: 1550 }
web_search_usd: 0.01
batch_multiplier: 0.5
us_region_multiplier: 1.1
billed_refusals: [bio, reasoning_extraction, frontier_llm]
models:
  claude-fable-5-2:
    input: 8
    cache_write_5m: 10
    cache_write_1h: 16
    cache_read: 0.20
    output: 40
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    needs_retention: true
    fast: 2
    forced_tool_choice: false
    output_token_ms: 6.7
  claude-mythos-5-2:
    input: 8
    cache_write_5m: 10
    cache_write_1h: 16
    cache_read: 0.20
    output: 40
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    needs_retention: true
    fast: 2
    forced_tool_choice: false
  claude-fable-5-1:
    input: 10
    cache_write_5m: 12.50
    cache_write_1h: 20
    cache_read: 0.25
    output: 50
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    needs_retention: true
    forced_tool_choice: false
  claude-mythos-5-1:
    input: 10
    cache_write_5m: 12.50
    cache_write_1h: 20
    cache_read: 0.25
    output: 50
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    needs_retention: true
    forced_tool_choice: false
  claude-fable-5:
    input: 10
    cache_write_5m: 12.50
    cache_write_1h: 20
    cache_read: 1
    output: 50
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    needs_retention: true
  claude-mythos-5:
    input: 10
    cache_write_5m: 12.50
    cache_write_1h: 20
    cache_read: 1
    output: 50
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    needs_retention: true
  claude-opus-5-6:
    input: 4
    cache_write_5m: 5
    cache_write_1h: 8
    cache_read: 0.20
    output: 20
    tokenizer: from_4_7
    programmatic: true
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    strict_nullable: false
    needs_retention: true
    fast: 2
    forced_tool_choice: false
  claude-opus-5-5:
    input: 4
    cache_write_5m: 5
    cache_write_1h: 8
    cache_read: 0.20
    output: 20
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    tool_prompt: 286
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    fast: 2
    forced_tool_choice: false
    output_token_ms: 7
  claude-opus-5:
    input: 5
    cache_write_5m: 6.25
    cache_write_1h: 10
    cache_read: 0.50
    output: 25
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    tool_prompt: 286
    forced_tool_prompt: 406
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, disabled]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    fast: 2
    efforts_that_think: [xhigh, max]
    output_token_ms: 10
  claude-opus-4-8:
    input: 5
    cache_write_5m: 6.25
    cache_write_1h: 10
    cache_read: 0.50
    output: 25
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 1024
    tool_prompt: 290
    forced_tool_prompt: 410
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, disabled]
    efforts: [low, medium, high, xhigh, max]
    fast: 2
  claude-opus-4-7:
    input: 5
    cache_write_5m: 6.25
    cache_write_1h: 10
    cache_read: 0.50
    output: 25
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 2048
    tool_prompt: 675
    forced_tool_prompt: 804
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, disabled]
    efforts: [low, medium, high, xhigh, max]
    long_framing: true
  claude-opus-4-6:
    input: 5
    cache_write_5m: 6.25
    cache_write_1h: 10
    cache_read: 0.50
    output: 25
    tokenizer: to_4_6
    programmatic: true
    min_cache_prefix: 4096
    tool_prompt: 497
    forced_tool_prompt: 589
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, enabled, disabled]
    efforts: [low, medium, high, max]
    keeps_thinking: true
  claude-opus-4-5:
    input: 5
    cache_write_5m: 6.25
    cache_write_1h: 10
    cache_read: 0.50
    output: 25
    tokenizer: to_4_6
    programmatic: true
    min_cache_prefix: 4096
    tool_prompt: 496
    forced_tool_prompt: 588
    context_window: 200000
    max_output: 64000
    thinking: [enabled, disabled]
    efforts: [low, medium, high]
    retires: 2027-01-22
    keeps_thinking: true
    old_code_tool: true
  claude-sonnet-5-6:
    input: 2
    cache_write_5m: 2.50
    cache_write_1h: 4
    cache_read: 0.10
    output: 10
    tokenizer: from_4_7
    programmatic: true
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    strict_nullable: false
    forced_tool_choice: false
  claude-sonnet-5-5:
    input: 2
    cache_write_5m: 2.50
    cache_write_1h: 4
    cache_read: 0.10
    output: 10
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    tool_prompt: 286
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, between_tools]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    forced_tool_choice: false
    efforts_that_think: [xhigh, max]
    output_token_ms: 5.5
  claude-sonnet-5:
    input: 2
    cache_write_5m: 2.50
    cache_write_1h: 4
    cache_read: 0.20
    output: 10
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 1024
    tool_prompt: 354
    forced_tool_prompt: 474
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, disabled]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
  claude-sonnet-4-6:
    input: 3
    cache_write_5m: 3.75
    cache_write_1h: 6
    cache_read: 0.30
    output: 15
    tokenizer: to_4_6
    programmatic: true
    min_cache_prefix: 1024
    tool_prompt: 497
    forced_tool_prompt: 589
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, enabled, disabled]
    efforts: [low, medium, high, max]
    keeps_thinking: true
    output_token_ms: 15
  claude-sonnet-4-5:
    input: 3
    cache_write_5m: 3.75
    cache_write_1h: 6
    cache_read: 0.30
    output: 15
    tokenizer: to_4_6
    programmatic: true
    min_cache_prefix: 1024
    tool_prompt: 496
    forced_tool_prompt: 588
    context_window: 200000
    max_output: 64000
    thinking: [enabled, disabled]
    efforts: []
    retired: true
    old_code_tool: true
    output_token_ms: 13.5
  claude-haiku-5-5:
    input: 0.10
    cache_write_5m: 0.125
    cache_write_1h: 0.20
    cache_read: 0.01
    output: 0.50
    tokenizer: from_4_7
    programmatic: true
    min_cache_prefix: 512
    tool_prompt: 286
    forced_tool_prompt: 406
    context_window: 1000000
    max_output: 128000
    thinking: [adaptive, disabled]
    thinks_by_default: true
    efforts: [low, medium, high, xhigh, max]
    long_prompt: { over: 100000, multiplier: 5 }
    efforts_that_think: [xhigh, max]
    output_token_ms: 3.2
  claude-haiku-4-5:
    input: 1
    cache_write_5m: 1.25
    cache_write_1h: 2
    cache_read: 0.10
    output: 5
    tokenizer: to_4_6
    programmatic: false
    min_cache_prefix: 4096
    tool_prompt: 496
    forced_tool_prompt: 588
    context_window: 200000
    max_output: 64000
    thinking: [enabled, disabled]
    efforts: []
  claude-opus-4-1:
    input: 15
    cache_write_5m: 18.75
    cache_write_1h: 30
    cache_read: 1.50
    output: 75
    tokenizer: to_4_6
    programmatic: false
    min_cache_prefix: 1024
    tool_prompt: 313
    forced_tool_prompt: 315
    retired: true
  claude-opus-4-0:
    input: 15
    cache_write_5m: 18.75
    cache_write_1h: 30
    cache_read: 1.50
    output: 75
    tokenizer: to_4_6
    programmatic: false
    min_cache_prefix: 1024
    tool_prompt: 313
    forced_tool_prompt: 315
    retired: true
    aliases: [claude-opus-4]
  claude-sonnet-4-0:
    input: 3
    cache_write_5m: 3.75
    cache_write_1h: 6
    cache_read: 0.30
    output: 15
    tokenizer: to_4_6
    programmatic: false
    min_cache_prefix: 1024
    tool_prompt: 313
    forced_tool_prompt: 315
    retired: true
    aliases: [claude-sonnet-4]
  claude-3-7-sonnet:
    input: 3
    cache_write_5m: 3.75
    cache_write_1h: 6
    cache_read: 0.30
    output: 15
    tokenizer: to_4_6
    programmatic: false
    tool_prompt: 307
    retired: true
  claude-3-5-sonnet:
    input: 3
    cache_write_5m: 3.75
    cache_write_1h: 6
    cache_read: 0.30
    output: 15
    tokenizer: to_4_6
    programmatic: false
    tool_prompt: 280
    retired: true
  claude-3-5-haiku:
    input: 0.80
    cache_write_5m: 1
    cache_write_1h: 1.60
    cache_read: 0.08
    output: 4
    tokenizer: to_4_6
    programmatic: false
    tool_prompt: 251
    retired: true
  claude-3-haiku:
    input: 0.25
    cache_write_5m: 0.30
    cache_write_1h: 0.50
    cache_read: 0.03
    output: 1.25
    tokenizer: to_4_6
    programmatic: false
    retired: true
  claude-3-opus:
    input: 15
    cache_write_5m: 18.75
    cache_write_1h: 30
    cache_read: 1.50
    output: 75
    tokenizer: to_4_6
    programmatic: false
    retired: true
  claude-2.1:
    input: 8
    output: 24
    tokenizer: to_4_6
    programmatic: false
    retired: true
