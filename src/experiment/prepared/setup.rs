//! Describes the scenario that is being run, for its results.

use std::collections::HashSet;

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use super::Prepared;
use crate::privacy::redact::without_stand_ins;
use crate::record::Origin;
use crate::results::{ArmSetup, Commands, Provenance, Setup, SimulatorData, SweepPoint, TaskSetup, Variant};
use crate::runner::request;
use crate::scenario::{Arm, Source, Volume};
use crate::tools;
use crate::util::words::plain;

impl Prepared<'_> {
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
        command.truncate(command.trim_end().len());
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
