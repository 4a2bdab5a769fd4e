# How the simulator takes a model to behave. A range is the 10th percentile, the median and the 90th.
# Draws spread evenly on each side of the median, in whole steps (`whole`), or as a log-normal factor (`factor`).
# docs/method/accuracy.md names the published workloads, and says how the fitted values are found.
extra_scripts:
  meaning: Scripts beyond the ideal one, for several steps with undocumented output
  range: [1, 3, 5]
  shape: whole
  source: 27 published runs, of which 14 took three
extra_scripts_documented:
  meaning: The same, when every tool's description spells out its output
  range: [0, 0, 2]
  shape: whole
  source: 96 published runs, of which 61 took none
extra_scripts_simple:
  meaning: The same, for one step, or with tools used in an earlier turn
  range: [0, 0, 1]
  shape: whole
  source: none in 26 of 26 published runs; the high end is a guess
extra_script_length:
  meaning: Output spent on an extra script, as a share of the one that works
  range: [0.05, 0.1, 0.5]
  source: fitted to the published workloads; the ends are a guess
script_length:
  meaning: The length of the model's script for several steps, as a multiple of the solution's
  range: [1, 2.5, 3]
  source: fitted to the published workloads; the ends are a guess
script_logic_tokens:
  meaning: Tokens of a script besides its calls, where no solution shows them
  range: [20, 150, 600]
  source: public recordings, in which responses with a script took 92 to 725
peek_characters:
  meaning: Characters of a result that an extra script prints
  range: [300, 1000, 3000]
  source: fitted to the published workloads; the ends are a guess
small_result_tokens:
  meaning: Results of one step up to this size are printed whole; from five times it, the script does the work
  range: [250, 400, 700]
  source: published runs printed a result of 1 KB, and worked on 4.5 KB
printed_share:
  meaning: Share of the results that a script prints, where no solution shows it
  range: [0, 0.05, 0.5]
  source: one published comparison; the ends are a guess
sequential_share:
  meaning: Share of the calls that could run together which a script makes one at a time
  range: [0, 1, 1]
  source: all of them in 22 of 24 published runs
calls_per_pass:
  meaning: The most direct calls that the model makes in one pass
  range: [20, 40, 60]
  shape: whole
  source: 40 in six published runs and 20 in two; the high end is a guess
extra_direct_passes:
  meaning: Passes that direct mode spends on a needless check, in a turn with dependent calls
  range: [0, 0, 1]
  shape: whole
  source: none in 66 of 83 published runs
extra_searches:
  meaning: Tool searches beyond those needed, in a turn that searches
  range: [0, 0, 1]
  shape: whole
  source: none in 10 of 10 published runs; the high end is a guess
search_shares_pass:
  meaning: 1 if a tool search shares a pass with the first direct call of several steps
  range: [0, 1, 1]
  shape: whole
  source: two published tasks of two steps, where a search added no pass
mixed_script_bytes:
  meaning: Bytes of results in one turn from which a mixed arm writes a script
  range: [2000, 8000, 30000]
  source: a guess; no mixed run has been published
sifting:
  meaning: Output tokens for each token of results that the model reads, with thinking on
  range: [0.01, 0.06, 0.18]
  source: fitted to the published workloads, which run from 0 to 0.22
sifting_without_thinking:
  meaning: The same, with thinking off
  range: [0.01, 0.06, 0.18]
  source: fitted together with `sifting`, since a model then works in its reply
remark_tokens:
  meaning: Output tokens that come before a call or a script
  range: [0, 20, 60]
  source: fitted to the published workloads; the ends are a guess
answer_tokens:
  meaning: Output tokens of an answer beyond what the solution prints, if the task gives no `answer`
  range: [10, 50, 200]
  source: fitted to the published workloads; the ends are a guess
before_answer_tokens:
  meaning: Output tokens that come before an answer that is given in full
  range: [0, 0, 40]
  source: none in 68 public conversations; the high end is a guess
token_scale:
  meaning: True token counts over estimated ones
  range: [0.95, 1, 1.05]
  shape: factor
  source: the token estimator's error
direct_error:
  meaning: Real usage over simulated usage, for a task with no script
  range: [0.91, 1, 1.1]
  shape: factor
  source: the errors on published workloads, each left out of the fit in turn
script_error:
  meaning: The same, for a task with scripts
  range: [0.8, 1, 1.25]
  shape: factor
  source: the errors on published workloads, each left out of the fit in turn
pass_seconds:
  meaning: Seconds before a pass gives its first token
  range: [0.5, 1, 1.5]
  source: fitted to 18 published runs; 0.5 to 1.3 in public recordings
output_token_ms:
  meaning: Milliseconds for each output token, on a model whose speed the price book lacks
  range: [4, 6.7, 14]
  source: the speeds of seven models, from 3.2 to 15
resume_seconds:
  meaning: Seconds for the round trip that resumes a script
  range: [0.9, 1.1, 2.2]
  source: fitted to 18 published runs; 1 to 2.2 in others
container_start_seconds:
  meaning: Seconds to start a container
  range: [1, 1.7, 3]
  source: fitted to 18 published runs; the ends are a guess
time_error:
  meaning: The API's real time over the simulated time
  range: [0.8, 1, 1.3]
  shape: factor
  source: one model's speed differed by half between two published workloads
