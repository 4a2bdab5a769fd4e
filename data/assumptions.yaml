# How the simulator takes a model to behave, as [low, typical, high]. Low is always the cheap end.
# docs/method/accuracy.md names the sources in full. "bench" is github.com/yeyo11/mcp-code-mode-bench.
extra_scripts:
  meaning: Scripts beyond the ideal one, when a tool's output is not documented
  range: [1, 3, 5]
  source: bench, 19 programmatic runs on Sonnet 5.5 and Haiku 5.5
extra_scripts_documented:
  meaning: The same, when every tool's description spells out its output
  range: [0, 1, 2]
  source: Anthropic's cookbook, one run; the ends are a guess
extra_scripts_simple:
  meaning: The same, for one step with documented or small results, or with tools used in an earlier turn
  range: [0, 0, 1]
  source: public recordings, in which 3 such runs took one script; the high end is a guess
extra_script_length:
  meaning: Output spent on an extra script, as a share of the solution's
  range: [0.1, 0.4, 1]
  source: fitted to the output totals of bench and the cookbook
peek_characters:
  meaning: Characters of a result that an extra script prints
  range: [300, 1000, 3000]
  source: fitted to the growth of the context in bench
sequential_share:
  meaning: Share of the calls that could run together which a script makes one at a time
  range: [0, 1, 1]
  source: all of them in 19 of 19 bench runs; none in the cookbook
extra_direct_passes:
  meaning: Passes that direct mode spends on a needless check, in a turn with dependent calls
  range: [0, 0, 1]
  source: bench, where direct runs took the ideal 3 passes or 4
extra_searches:
  meaning: Tool searches beyond those needed, in a turn that searches
  range: [0, 0, 1]
  source: a guess
mixed_script_bytes:
  meaning: Bytes of results in one turn from which a mixed arm writes a script
  range: [8000, 8000, 8000]
  source: a guess; no mixed run has been published
sifting:
  meaning: Output tokens for each token of a direct result, with thinking on, as far as max_tokens allows
  range: [0.01, 0.06, 0.11]
  source: bench, about 0.09 for a test on every record and at most 0.04 for a count
sifting_without_thinking:
  meaning: The same, with thinking off
  range: [0, 0.015, 0.04]
  source: Anthropic's cookbook, one run; the ends are a guess
remark_tokens:
  meaning: Output tokens that come before a call or a script
  range: [0, 20, 80]
  source: fitted to the output totals of bench and the cookbook
answer_tokens:
  meaning: Output tokens of an answer, beyond what the solution prints
  range: [20, 100, 300]
  source: fitted to the output totals of bench and the cookbook
token_scale:
  meaning: True token counts over estimated ones
  range: [0.9, 1, 1.1]
  source: an allowance for the estimator's error
pass_seconds:
  meaning: Seconds before a pass gives its first token
  range: [0.5, 1, 1.5]
  source: fitted to 18 direct bench runs; 0.5 to 1.3 in public recordings
output_token_ms:
  meaning: Milliseconds for each output token
  range: [6, 6.7, 20]
  source: fitted to 18 direct bench runs; 7 to 20 in public recordings of older models
resume_seconds:
  meaning: Seconds for the round trip that resumes a script
  range: [0.9, 1.1, 2.2]
  source: fitted to 18 programmatic bench runs; 1.6 to 2.2 in public recordings
container_start_seconds:
  meaning: Seconds to start a container
  range: [1, 1.7, 3]
  source: fitted to 18 programmatic bench runs; the ends are a guess
