//! Gathers the records of trials, and describes the scenario that they ran.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use super::prepared::Prepared;
use super::trial_record::RecordBuilder;
use super::{programs, transcript};
use crate::cost::billing;
use crate::cost::billing::pricing_notes;
use crate::cost::meter;
use crate::privacy::redact::without_stand_ins;
use crate::record::{Case, Draws, Origin, StoredFile, Trial, TrialKey};
use crate::results::{
    ArmSetup, Commands, Evidence, Provenance, RequestFields, Setup, SimulatorData, SweepPoint, TaskSetup, TrialRecord,
    Variant,
};
use crate::runner::request;
use crate::scenario::Cache;
use crate::scenario::{Arm, Source, Volume};
use crate::tools;
use crate::util::decimal::float;
use crate::util::words::plain;

/// How many transcripts an arm keeps of its first round, and how many more of failures.
const TRANSCRIPTS_KEPT: usize = 5;

/// One point's share of a run.
pub(super) struct Observed {
    pub evidence: Evidence,
    pub downloads: Vec<(TrialKey, StoredFile)>,
}

impl Prepared<'_> {
    /// The evidence of these trials, in the scenario's order.
    pub fn observe(&self, mut setup: Setup, trials: &[Trial]) -> Observed {
        setup.provenance.origin = trials.iter().map(|trial| trial.origin).fold(setup.provenance.origin, Origin::max);
        setup.provenance.from_simulator = setup.provenance.origin == Origin::Rehearsal;
        for arm in &mut setup.arms {
            arm.draws = self.mean_draws(&arm.name, trials);
            let sent = trials.iter().find(|trial| trial.key.arm == arm.name && trial.key.task.is_some());
            arm.request = sent.map(|trial| RequestFields::of(&trial.settings, &trial.betas));
        }
        let downloads =
            trials.iter().flat_map(|trial| trial.downloads.iter().map(|file| (trial.key.clone(), file.clone())));
        let mut evidence = Evidence { setup, trials: self.gather(trials, self.experiment.transcripts, true) };
        let requests = evidence.trials.iter().flat_map(|trial| &trial.requests);
        let mut notes: BTreeSet<String> =
            requests.flat_map(|request| pricing_notes(&self.experiment.book, request)).collect();
        if !evidence.setup.provenance.origin.is_measured() {
            for arm in self.scenario.arms.iter().filter(|arm| !arm.request.is_empty() || !arm.betas.is_empty()) {
                notes.insert(format!(
                    "The simulator does not model the `request` and `betas` of arm `{}`. Only a live run shows what they change.",
                    arm.name
                ));
            }
        }
        // A replayed simulation brings its notes along.
        notes.retain(|note| !evidence.setup.notes.contains(note));
        evidence.setup.notes.extend(notes);
        if !self.experiment.transcripts {
            evidence.remove_text();
        }
        Observed { evidence, downloads: downloads.collect() }
    }

    /// The draws of an arm's mean task, if every one of its tasks has them.
    fn mean_draws(&self, arm: &str, trials: &[Trial]) -> Option<Draws> {
        let book = &self.experiment.book;
        let mut tasks = Vec::new();
        for trial in trials.iter().filter(|trial| trial.key.arm == arm && trial.key.round == 1) {
            let Some(task) = self.cell(&trial.key).0.filter(|_| trial.key.case == Case::Typical) else { continue };
            let (draws, requests) = (trial.draws.as_ref()?, meter::trial(trial));
            let counts = billing::price(book, &requests);
            let cold = billing::cold_cache_cost(book, &requests, Cache::Warm);
            tasks.push((
                draws,
                [counts.token_cost_usd?, cold?, counts.latency_ms?].map(|part| float(part) * task.weight),
            ));
        }
        Draws::mean(&tasks)
    }

    pub fn records(&self, trials: &[Trial], with_text: bool) -> Vec<TrialRecord> {
        self.gather(trials, with_text, false)
    }

    /// At the end of a run, condensed records are moved out, so that they are not in memory twice.
    fn gather(&self, trials: &[Trial], with_text: bool, is_the_end: bool) -> Vec<TrialRecord> {
        let mut trials: Vec<&Trial> = trials.iter().collect();
        trials.sort_by_cached_key(|trial| {
            (trial.key.case, trial.key.task.is_some(), trial.key.round, self.locate(&trial.key))
        });
        let mut builder = RecordBuilder::new(self);
        let mut condensed = self.condensed.lock().expect("no holder panics");
        let mut kept: HashMap<(&str, bool), usize> = HashMap::new();
        let first_round = trials.iter().filter(|trial| trial.key.task.is_some()).map(|trial| trial.key.round).min();
        let records = trials.iter().map(|&trial| {
            let known = if is_the_end { condensed.remove(&trial.key) } else { condensed.get(&trial.key).cloned() };
            let has_messages = known.is_none();
            let mut record = known.unwrap_or_else(|| builder.record(trial));
            if let Some((reason, needed)) =
                record.reason.as_mut().zip(programs::requests_needed(self.scenario, trial, &trials))
            {
                reason.push_str(&needed);
            }
            let went_wrong = !record.status.is_success();
            let is_telling = record.task.is_some()
                && record.case == Case::Typical
                && (went_wrong || Some(record.round) == first_round);
            let count = kept.entry((&trial.key.arm, went_wrong)).or_default();
            if with_text && has_messages && is_telling && *count < TRANSCRIPTS_KEPT {
                *count += 1;
                record.transcript = Some(transcript::of(trial));
            }
            record.detail.take_if(|_| !with_text);
            record
        });
        records.collect()
    }

    /// What is being run, with nothing yet on what came of it.
    pub fn setup(&self, origin: Origin) -> Setup {
        let (scenario, experiment) = (self.scenario, self.experiment);
        let redacted = |value: &Value| {
            let mut value = value.clone();
            self.toolbox.redactor().redact_value(&mut value);
            value
        };
        // The file's volume is that of all its tasks, so those that `--task` chose get their share of it.
        let chosen: f64 = scenario.tasks.iter().map(|task| task.weight).sum();
        let share = chosen / (chosen + scenario.weights_left_out.iter().sum::<f64>());
        let own_volume = scenario.volume.tasks_per_month.map(|tasks| (tasks as f64 * share).round() as u64);
        let tasks_per_month = experiment.tasks_per_month.or(own_volume);
        Setup {
            name: scenario.name.clone(),
            description: scenario.description.clone(),
            provenance: Provenance {
                origin,
                replayed: false,
                from_simulator: false,
                fingerprint: self.fingerprint(),
                sequential_limit: None,
            },
            is_private: scenario.is_private(),
            variant: Variant {
                params: scenario.params.iter().map(|(name, value)| (name.clone(), redacted(value))).collect(),
                changed: scenario.changed.clone(),
                sweep: self
                    .point
                    .sweep
                    .as_ref()
                    .map(|(point, _)| SweepPoint { key: point.key.clone(), value: redacted(&point.value) }),
            },
            tasks: scenario.tasks.iter().map(|task| TaskSetup { id: task.id.clone(), weight: task.weight }).collect(),
            tasks_left_out: scenario.weights_left_out.len(),
            arms: scenario.arms.iter().map(|arm| self.arm_setup(arm)).collect(),
            volume: Volume { tasks_per_month, ..scenario.volume.clone() },
            from_log: scenario.from_log,
            gate: scenario.gate.clone(),
            margin: scenario.margin,
            commands: Commands {
                live: self.command("run", "--live"),
                record: self.command("run", if origin == Origin::Simulated { "--simulate --record" } else { "--live" }),
            },
            simulator: SimulatorData::default(),
            stale: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// A digest of all that shapes a trial, as far as the scenario's own files hold it.
    fn fingerprint(&self) -> String {
        let scenario = self.scenario;
        let mut digest = Xxh3::new();
        for settings in self.settings() {
            digest.update(without_stand_ins(settings).as_bytes());
        }
        let tasks: Vec<_> =
            scenario.tasks.iter().map(|task| (&task.id, &task.turns, &task.expect, task.weight)).collect();
        digest.update(
            &serde_json::to_vec(&(tasks, &scenario.params, scenario.max_passes, scenario.max_requests))
                .unwrap_or_default(),
        );
        let mut seen = HashSet::new();
        for tool in self.toolbox.tools() {
            match &tool.source {
                Source::Text(text) => digest.update(text.as_bytes()),
                Source::Table { file, .. } | Source::Python(file) | Source::Recorded(file) if seen.insert(file) => {
                    digest.update(&self.point.tables.clone().unwrap_or_default().digest(file).to_le_bytes());
                }
                _ => {}
            }
        }
        format!("{:016x}", digest.digest())
    }

    fn arm_setup(&self, arm: &Arm) -> ArmSetup {
        let all_tools = self.toolbox.tools();
        let from_code = all_tools.iter().filter(|tool| arm.callers_of(&tool.definition.name, &tool.options).code());
        let offered = || {
            let tools = Value::from(request::offered_tools(self.scenario, arm, all_tools, self.toolbox.redactor()));
            serde_json::from_str(&self.toolbox.secrets().scrub(&tools.to_string())).ok()
        };
        ArmSetup {
            name: arm.name.clone(),
            mode: arm.mode,
            model: arm.model.clone(),
            provider: self.experiment.book.model(&arm.model).and_then(|model| model.provider).unwrap_or_default(),
            cache: arm.cache,
            request: None,
            tools: self.experiment.transcripts.then(offered).flatten().unwrap_or_default(),
            draws: None,
            undocumented_tools: from_code
                .filter(|tool| !tools::output_documented(tool))
                .map(|tool| tool.definition.name.clone())
                .collect(),
        }
    }

    /// The command that runs this very scenario in another way.
    pub fn command(&self, verb: &str, flags: &str) -> String {
        let quoted = |word: &str| match word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:@+".contains(c)) {
            true => word.to_owned(),
            false => shlex::try_quote(word).unwrap_or_default().into_owned(),
        };
        let mut command = format!("callcost {verb} {} {flags}", quoted(&self.scenario.path().to_string_lossy()));
        for (key, value) in &self.scenario.changed {
            command += &match key.as_str() {
                "model" => format!(" --model {}", quoted(&plain(value))),
                _ => format!(" --set {}", quoted(&format!("{key}={}", plain(value)))),
            };
        }
        command.extend(
            self.experiment.fixtures.iter().map(|folder| format!(" --fixtures {}", quoted(&folder.to_string_lossy()))),
        );
        command
    }
}
