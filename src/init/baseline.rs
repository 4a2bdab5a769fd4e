//! What a scenario keeps of its log, so that its first arm costs what was recorded: the model, the caching, the
//! volume and the output format.

use std::sync::Arc;

use rust_decimal::Decimal;
use serde_json::{Map, Value, json};

use super::text::{NO_VOLUME, WHY_SEARCH, Yaml, flow, quoted};
use crate::api::{OfferedTool, Settings};
use crate::cost::billing::{round_money, sum};
use crate::cost::catalog::PriceBook;
use crate::results::Tally;
use crate::simulator::{Anchor, Assumptions, Engine};
use crate::traffic::conversations::Conversation;
use crate::traffic::{is_current, model_for_scripts};
use crate::util::decimal::float;

/// Whether a tool is the application's own, rather than one of Anthropic's.
pub fn is_custom(tool: &OfferedTool) -> bool {
    tool.field("input_schema").is_object() && !tool.name.is_empty()
}

/// A conversation that becomes a task.
pub struct Drawn {
    pub conversation: Conversation,
    /// How many conversations it stands for.
    pub weight: f64,
    /// What the draw ranked it by.
    pub size: u64,
    /// How many of its calls were dropped.
    pub pruned: usize,
}

/// All the conversations of a workload, drawn or not.
#[derive(Default)]
pub struct Recorded {
    pub conversations: u64,
    pub size: u64,
    costs: Option<Option<Decimal>>,
    caches: bool,
    /// How many wrote the shared prefix to the cache, and how many found it there.
    cold_and_warm: [u64; 2],
    runs_scripts: bool,
}

impl Recorded {
    pub fn add(&mut self, book: &PriceBook, conversation: &Conversation, size: u64) {
        self.conversations += 1;
        self.size = self.size.saturating_add(size);
        self.costs = Some(sum(self.costs.into_iter().chain([conversation.cost_usd(book)])));
        self.caches |= conversation.caches;
        self.runs_scripts |= runs_scripts(conversation);
        if let Some(was_warm) = conversation.found_prefix_cached() {
            self.cold_and_warm[usize::from(was_warm)] += 1;
        }
    }

    fn warm_share(&self) -> Option<f64> {
        let [cold, warm] = self.cold_and_warm.map(|count| count as f64);
        (cold + warm > 0.0).then(|| (warm / (cold + warm) * 1000.0).round() / 1000.0)
    }
}

fn runs_scripts(conversation: &Conversation) -> bool {
    conversation.requests.iter().any(|request| request.used.calls.scripts > 0)
}

/// The simulator keeps to the price book's minimum, so it cannot repeat the bill of a server that cached less than that.
fn cached_below_minimum(book: &PriceBook, model: &str, tasks: &[Drawn]) -> Option<String> {
    let minimum = book.model(model)?.cache_minimum();
    let requests = tasks.iter().flat_map(|task| &task.conversation.requests);
    let charges = requests.flat_map(|request| &request.used.charges).filter(|charge| charge.model == model);
    let shortest = charges.map(|it| it.tokens.prompt() - it.tokens.input).filter(|cached| *cached > 0).min()?;
    (shortest < minimum).then(|| {
        format!(
            "prompts of under {minimum} tokens are not cached, as the price book says of {model}. The log cached as few as \
             {shortest}, so a simulation costs more than the log did. If your server does cache so few, set the model's \
             `min_cache_prefix` in a --prices file."
        )
    })
}

pub struct Baseline<'a> {
    book: &'a PriceBook,
    recorded: &'a Recorded,
    settings: &'a Settings,
    /// Each drawn conversation that the engine can repeat, with its weight.
    anchors: Vec<(Anchor, f64)>,
    /// The middle one of the pauses between the users' turns, in seconds.
    user_gap: u64,
    /// The model of the first arm, and that of the arm with scripts.
    models: [&'a str; 2],
    /// What differs from the log.
    pub changes: Vec<String>,
}

impl<'a> Baseline<'a> {
    /// `settings` are those that every task will be sent with.
    pub fn new(
        book: &'a PriceBook,
        today: jiff::civil::Date,
        recorded: &'a Recorded,
        settings: &'a Settings,
        tasks: &[Drawn],
    ) -> Self {
        let engine = Engine::new(Arc::new(book.clone()));
        let anchor = |Drawn { conversation, weight, .. }: &Drawn| {
            let estimate = engine.estimate(settings, &conversation.plan(settings)).ok()?;
            Some((Anchor::new(estimate, &conversation.usage()), *weight))
        };
        let anchors = tasks.iter().filter(|task| !runs_scripts(&task.conversation)).filter_map(anchor).collect();
        let pauses = |it: &Drawn| {
            (1..it.conversation.turns.len()).filter_map(|turn| it.conversation.pause_before(turn)).collect::<Vec<_>>()
        };
        let mut pauses: Vec<u64> = tasks.iter().flat_map(pauses).collect();
        pauses.sort_unstable();
        let user_gap = pauses.get(pauses.len() / 2).map_or(0, |micros| micros / 1_000_000);
        let (logged, mut changes) = (settings.model.as_str(), Vec::new());
        let scripting = model_for_scripts(book, logged, today);
        let flaw = match book.model(logged) {
            None => Some("is not in the price book"),
            Some(model) => (!is_current(model, today)).then_some("is retired"),
        };
        if let Some(flaw) = flaw {
            changes.push(format!("the recorded model, {logged}, {flaw}, so {scripting} takes its place."));
        } else if scripting != logged {
            changes.push(format!(
                "the recorded model, {logged}, cannot call tools from code, so the programmatic arm uses {scripting}. \
                 The arm `new-model` shows what that change does by itself."
            ));
        }
        if flaw.is_none() {
            changes.extend(cached_below_minimum(book, logged, tasks));
        }
        Self {
            book,
            recorded,
            settings,
            anchors,
            user_gap,
            models: [if flaw.is_some() { scripting } else { logged }, scripting],
            changes,
        }
    }

    fn mostly(&self, is_so: fn(&Anchor) -> bool) -> bool {
        self.anchors.iter().map(|(anchor, weight)| if is_so(anchor) { *weight } else { -weight }).sum::<f64>() > 0.0
    }

    /// Adds the model and the caching. `cold` marks only the history, so a log that marks only its prefix stays `warm`,
    /// and its `warm_share` tells how seldom that is found.
    pub fn opening(&self, yaml: &mut Yaml) {
        yaml.line(format!("model: {}", quoted(self.models[0])));
        if !self.recorded.caches {
            yaml.comment(0, "The log used no prompt caching. Try `warm` too: it can change the winner.");
            yaml.line("cache: none");
        } else if self.recorded.warm_share() == Some(0.0) && !self.mostly(Anchor::caches_only_the_prefix) {
            yaml.comment(0, "No conversation in the log found the tools and the system prompt in the cache.");
            yaml.line("cache: cold");
        }
    }

    /// Adds the arms, the volume, the recorded cost and the fitted assumptions.
    pub fn closing(&mut self, yaml: &mut Yaml, tally: &Tally, with_search: bool) {
        let [logged, scripting] = self.models;
        yaml.line("\narms:");
        self.arm(yaml, "direct", "mode: direct", logged);
        self.arm(yaml, "programmatic", "mode: programmatic", scripting);
        if scripting != logged {
            self.arm(yaml, "new-model", "mode: direct", scripting);
        }
        if with_search {
            yaml.comment(2, WHY_SEARCH);
            self.arm(yaml, "search", "mode: direct, tool_search: bm25", logged);
        }
        if self.settings.choice() != "auto" || !self.settings.allows_parallel_calls() {
            self.changes.push("the recorded `tool_choice` is left out, so the model chooses its calls.".to_owned());
        }
        if self.settings.other.contains_key("context_management") {
            self.changes
                .push("the recorded `context_management` is left out. An arm's `request` can set it.".to_owned());
        }
        self.volume(yaml, tally);
        self.recorded_cost(yaml, tally);
        self.assumptions(yaml);
    }

    fn arm(&mut self, yaml: &mut Yaml, name: &str, mode: &str, model: &str) {
        let mut keys = Map::new();
        if model != self.models[0] {
            keys.insert("model".to_owned(), model.into());
        }
        let abilities = self.book.model(model);
        let accepts =
            |known: Option<&Vec<String>>, value: &str| known.is_some_and(|all| all.iter().any(|it| it == value));
        let thinking = self.settings.thinking.as_ref().map(|thinking| {
            let is_accepted = accepts(abilities.and_then(|it| it.thinking.as_ref()), &thinking.kind);
            ("thinking", json!(thinking), is_accepted && self.settings.thinking_budget() < 16_000)
        });
        let efforts = abilities.and_then(|it| it.efforts.as_ref());
        let effort = self.settings.effort().map(|effort| ("effort", json!(effort), accepts(efforts, effort)));
        for (key, value, is_accepted) in thinking.into_iter().chain(effort) {
            let change = format!("the recorded `{key}` does not suit {model} here, and is left out.");
            if is_accepted {
                keys.insert(key.to_owned(), value);
            } else if !self.changes.contains(&change) {
                self.changes.push(change);
            }
        }
        if self.mostly(Anchor::caches_for_an_hour) {
            keys.insert("cache_ttl".to_owned(), "1h".into());
        }
        let mut request = Map::new();
        if self.recorded.caches && self.mostly(Anchor::caches_only_the_prefix) {
            request.insert("cache_control".to_owned(), Value::Null);
        }
        if let Some(format) = self.settings.output_config.as_ref().and_then(|output| output.other.get("format")) {
            request.insert("output_config".to_owned(), json!({ "format": format }));
        }
        if !request.is_empty() {
            keys.insert("request".to_owned(), request.into());
        }
        let keys: String = keys.iter().map(|(key, value)| format!(", {key}: {}", flow(value))).collect();
        yaml.line(format!("  {name}: {{ {mode}{keys} }}"));
    }

    fn volume(&self, yaml: &mut Yaml, tally: &Tally) {
        let tasks =
            tally.periods_a_month().map(|periods| (self.recorded.conversations as f64 * periods).round().max(1.0));
        let warm_share = self.recorded.warm_share();
        if tasks.is_none() && warm_share.is_none() && self.user_gap == 0 {
            return yaml.line(NO_VOLUME);
        }
        yaml.line("\n# As in the log.\nvolume:");
        yaml.line(tasks.map_or("  # tasks_per_month: 10000   # for a monthly forecast".to_owned(), |tasks| {
            format!("  tasks_per_month: {tasks}")
        }));
        if self.user_gap > 0 {
            yaml.line(format!("  user_gap: {}s", self.user_gap));
        }
        if let Some(share) = warm_share {
            yaml.line(format!("  warm_share: {}%", (share * 1000.0).round() / 10.0));
        }
    }

    fn recorded_cost(&self, yaml: &mut Yaml, tally: &Tally) {
        let Some(usd) = self.recorded.costs.flatten() else { return };
        yaml.line("\n# What the log recorded, which every run shows beside its own figures.\nfrom_log:");
        // The first arm calls directly, so it is no match for a log that does not.
        if !self.recorded.runs_scripts {
            yaml.line(format!(
                "  cost_per_task_usd: {}",
                round_money(usd / Decimal::from(self.recorded.conversations))
            ));
        }
        let share = tally.totals.cost_usd.and_then(|all| usd.checked_div(all)).map(float);
        yaml.line(format!(
            "  share_of_bill: {}",
            share.map_or("null".to_owned(), |share| format!("{:.1}%", (share * 100.0).min(100.0)))
        ));
    }

    fn assumptions(&self, yaml: &mut Yaml) {
        // The fit weighs every anchor alike, so each is repeated by its weight.
        let all: f64 = self.anchors.iter().map(|(_, weight)| weight).sum();
        let times = |weight: f64| (weight / all * 20.0 * self.anchors.len() as f64).ceil() as usize;
        let anchors: Vec<&Anchor> =
            self.anchors.iter().flat_map(|(anchor, weight)| vec![anchor; times(*weight)]).collect();
        if anchors.is_empty() {
            return;
        }
        yaml.line("\n# For --simulate: fitted to the usage in the log.\nassumptions:");
        for (name, [_, value, _]) in Assumptions::default().fitted(&anchors).refitted() {
            yaml.line(format!("  {name}: {}", (value * 1e4).round() / 1e4));
        }
    }
}
