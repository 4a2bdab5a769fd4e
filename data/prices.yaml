# The price book: US dollars per million tokens, and what each model can do.
# A key that is left out is unknown. docs/prices.md gives the format, and docs/method/billing.md the sources.
date: 2027-01-02
container: { usd_per_hour: 0.05, minimum_minutes: 5, free_hours_per_month: 1550 }
web_search_usd: 0.01
batch_multiplier: 0.5
us_region_multiplier: 1.1
regional_multiplier: 1.1
gov_region_multiplier: 1.2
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
    regional_premium: false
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
    regional_premium: false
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
    regional_premium: false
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
    regional_premium: false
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
    regional_premium: false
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
    regional_premium: false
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
    regional_premium: false
    input: 0.25
    cache_write_5m: 0.30
    cache_write_1h: 0.50
    cache_read: 0.03
    output: 1.25
    tokenizer: to_4_6
    programmatic: false
    retired: true
  claude-3-opus:
    regional_premium: false
    input: 15
    cache_write_5m: 18.75
    cache_write_1h: 30
    cache_read: 1.50
    output: 75
    tokenizer: to_4_6
    programmatic: false
    retired: true
  claude-2.1:
    regional_premium: false
    input: 8
    output: 24
    tokenizer: to_4_6
    programmatic: false
    retired: true
  claude-3-sonnet: { input: 3, output: 15, tokenizer: to_4_6, programmatic: false, regional_premium: false, retired: true }

  # OpenAI. Its 30-minute and 12-hour cache writes stand under the keys of Claude's short and long ones.
  gpt-6.3-astra:
    <<: &from_5_6
      provider: openai
      tokenizer: o200k_base
      keeps_thinking: true
      error_allowance: 2
      programmatic: true
      cache_options: true
      min_cache_prefix: 1024
      context_window: 922000
      max_output: 128000
      thinks_by_default: true
      fast: 2
      long_prompt: &long { over: 272000, multiplier: 2, output_multiplier: 1.5 }
    input: 8
    cache_write_5m: 10
    cache_write_1h: 20
    cache_read: 0.4
    output: 40
    efforts: [low, medium, high, xhigh, max]
  gpt-6.2-astra:
    <<: *from_5_6
    input: 8
    cache_write_5m: 10
    cache_write_1h: 20
    cache_read: 0.4
    output: 40
    efforts: [low, medium, high, xhigh, max]
    ultrafast: 3
  gpt-6.2-sol:
    <<: *from_5_6
    input: 2
    cache_write_5m: 2.5
    cache_write_1h: 5
    cache_read: 0.1
    output: 10
    efforts: [low, medium, high, xhigh, max]
    ultrafast: 3
  gpt-6.1-sol:
    <<: *from_5_6
    input: 2
    cache_write_5m: 2.5
    cache_write_1h: 5
    cache_read: 0.1
    output: 10
    flex: 0.5
    efforts: [low, medium, high, xhigh, max]
    ultrafast: 6
  gpt-6.1-terra:
    <<: *from_5_6
    input: 1
    cache_write_5m: 1.25
    cache_write_1h: 2.5
    cache_read: 0.05
    output: 5
    flex: 0.5
    efforts: [none, low, medium, high, xhigh, max]
  gpt-6-astra:
    <<: *from_5_6
    input: 10
    cache_write_5m: 12.5
    cache_write_1h: 25
    cache_read: 1
    output: 50
    flex: 0.5
    efforts: [low, medium, high, xhigh, max]
    ultrafast: 6
  gpt-6-sol:
    <<: *from_5_6
    input: 2
    cache_write_5m: 2.5
    cache_write_1h: 5
    cache_read: 0.2
    output: 10
    flex: 0.5
    efforts: [none, low, medium, high, xhigh, max]
  gpt-6-luna:
    <<: *from_5_6
    input: 0.1
    cache_write_5m: 0.125
    cache_write_1h: 0.25
    cache_read: 0.01
    output: 0.5
    flex: 0.5
    efforts: [none, low, medium, high, xhigh, max]
  gpt-5.6-sol:
    <<: *from_5_6
    input: 5
    cache_write_5m: 6.25
    cache_write_1h: 12.5
    cache_read: 0.5
    output: 30
    flex: 0.5
    efforts: [none, low, medium, high, xhigh, max]
    aliases: [gpt-5.6]
  gpt-5.6-terra:
    <<: *from_5_6
    input: 2
    cache_write_5m: 2.5
    cache_write_1h: 5
    cache_read: 0.2
    output: 12
    flex: 0.5
    efforts: [none, low, medium, high, xhigh, max]
  gpt-5.6-luna:
    <<: *from_5_6
    input: 0.2
    cache_write_5m: 0.25
    cache_write_1h: 0.5
    cache_read: 0.02
    output: 1.2
    flex: 0.5
    efforts: [none, low, medium, high, xhigh, max]

  # Before 5.6 no script can call tools, and a cache write costs what any input does.
  gpt-5.5: { <<: &older { provider: openai, tokenizer: o200k_base, error_allowance: 2, programmatic: false, cache_options: false, regional_premium: false }, input: 5, cache_write_5m: 5, cache_read: 0.5, output: 30, flex: 0.5, fast: 2.5, long_prompt: *long, regional_premium: true, aliases: [gpt-5.5-chat] }
  gpt-5.5-pro: { <<: *older, input: 30, output: 180, flex: 0.5, long_prompt: *long, regional_premium: true }
  gpt-5.4: { <<: *older, input: 2.5, cache_write_5m: 2.5, cache_read: 0.25, output: 15, flex: 0.5, fast: 2, long_prompt: *long, regional_premium: true }
  gpt-5.4-pro: { <<: *older, input: 30, output: 180, flex: 0.5, long_prompt: *long, regional_premium: true }
  gpt-5.4-mini: { <<: *older, input: 0.75, cache_write_5m: 0.75, cache_read: 0.075, output: 4.5, flex: 0.5, fast: 2, regional_premium: true }
  gpt-5.4-nano: { <<: *older, input: 0.2, cache_write_5m: 0.2, cache_read: 0.02, output: 1.25, flex: 0.5, regional_premium: true }
  gpt-5.3: { <<: *older, input: 1.75, cache_write_5m: 1.75, cache_read: 0.175, output: 14, fast: 2, aliases: [gpt-5.3-chat, gpt-5.3-codex] }
  gpt-5.2: { <<: *older, input: 1.75, cache_write_5m: 1.75, cache_read: 0.175, output: 14, flex: 0.5, fast: 2, aliases: [gpt-5.2-chat, gpt-5.2-codex] }
  gpt-5.2-pro: { <<: *older, input: 21, output: 168 }
  gpt-5.1: { <<: *older, input: 1.25, cache_write_5m: 1.25, cache_read: 0.125, output: 10, flex: 0.5, fast: 2, aliases: [gpt-5.1-chat, gpt-5.1-codex, gpt-5.1-codex-max] }
  gpt-5.1-codex-mini: { <<: *older, input: 0.25, cache_write_5m: 0.25, cache_read: 0.025, output: 2 }
  gpt-5: { <<: *older, input: 1.25, cache_write_5m: 1.25, cache_read: 0.125, output: 10, flex: 0.5, fast: 2, aliases: [gpt-5-chat, gpt-5-codex, gpt-5-search-api] }
  gpt-5-mini: { <<: *older, input: 0.25, cache_write_5m: 0.25, cache_read: 0.025, output: 2, flex: 0.5, fast: 1.8 }
  gpt-5-nano: { <<: *older, input: 0.05, cache_write_5m: 0.05, cache_read: 0.005, output: 0.4, flex: 0.5 }
  gpt-5-pro: { <<: *older, input: 15, output: 120 }
  gpt-4.1: { <<: *older, input: 2, cache_write_5m: 2, cache_read: 0.5, output: 8, fast: 1.75 }
  gpt-4.1-mini: { <<: *older, input: 0.4, cache_write_5m: 0.4, cache_read: 0.1, output: 1.6, fast: 1.75 }
  gpt-4.1-nano: { <<: *older, input: 0.1, cache_write_5m: 0.1, cache_read: 0.025, output: 0.4, fast: 2 }
  gpt-4o: { <<: *older, input: 2.5, cache_write_5m: 2.5, cache_read: 1.25, output: 10, fast: 1.7, aliases: [gpt-4o-search-preview] }
  gpt-4o-2024-05-13: { <<: *older, input: 5, output: 15, aliases: [chatgpt-4o] }
  gpt-4o-mini: { <<: *older, input: 0.15, cache_write_5m: 0.15, cache_read: 0.075, output: 0.6, fast: 1.6667, aliases: [gpt-4o-mini-search-preview] }
  gpt-4.5-preview: { <<: *older, input: 75, cache_write_5m: 75, cache_read: 37.5, output: 150 }
  gpt-4-turbo: { <<: *older, input: 10, output: 30, aliases: [gpt-4-turbo-preview, gpt-4-0125-preview, gpt-4-1106-preview, gpt-4-vision-preview, gpt-4-1106-vision-preview] }
  gpt-4: { <<: *older, input: 30, output: 60, aliases: [gpt-4-0613, gpt-4-0314] }
  gpt-3.5-turbo: { <<: *older, input: 0.5, output: 1.5, aliases: [gpt-3.5-turbo-0125, gpt-35-turbo] }
  gpt-3.5-turbo-1106: { <<: *older, input: 1, output: 2 }
  gpt-3.5-turbo-0613: { <<: *older, input: 1.5, output: 2, aliases: [gpt-3.5-turbo-0301] }
  o4-mini: { <<: *older, input: 1.1, cache_write_5m: 1.1, cache_read: 0.275, output: 4.4, flex: 0.5, fast: 1.8182 }
  o3: { <<: *older, input: 2, cache_write_5m: 2, cache_read: 0.5, output: 8, flex: 0.5, fast: 1.75 }
  o3-pro: { <<: *older, input: 20, output: 80 }
  o3-mini: { <<: *older, input: 1.1, cache_write_5m: 1.1, cache_read: 0.55, output: 4.4, aliases: [o1-mini] }
  o1: { <<: *older, input: 15, cache_write_5m: 15, cache_read: 7.5, output: 60, aliases: [o1-preview] }
  o1-pro: { <<: *older, input: 150, output: 600 }
  o3-deep-research: { <<: *older, input: 10, cache_write_5m: 10, cache_read: 2.5, output: 40 }
  o4-mini-deep-research: { <<: *older, input: 2, cache_write_5m: 2, cache_read: 0.5, output: 8 }
  codex-mini: { <<: *older, input: 1.5, cache_write_5m: 1.5, cache_read: 0.375, output: 6 }
  computer-use-preview: { <<: *older, input: 3, output: 12 }
