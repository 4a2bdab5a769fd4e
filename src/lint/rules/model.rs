//! Whether an arm's model is available, and suits the arm and the organisation.

use jiff::civil::Date;

use super::arm::ArmRequest;
use crate::api::Provider;
use crate::cost::catalog::{PriceBook, how_to_add};
use crate::lint::finding::Findings;
use crate::scenario::Scenario;

/// How long before a retirement it is worth a warning.
const NOTICE_DAYS: i32 = 90;

pub(super) fn check(sent: &ArmRequest, today: Date, found: &mut Findings) {
    availability(sent, today, found);
    retention(sent, found);
    sampling(sent, found);
}

/// This needs no request, so it holds before the program has been started.
pub(super) fn agent_providers(scenario: &Scenario, book: &PriceBook, found: &mut Findings) {
    for arm in &scenario.arms {
        let provider = book.model(&arm.model).and_then(|model| model.provider).unwrap_or_default();
        if scenario.agent.is_some() && provider != Provider::Anthropic {
            let message = format!("an agent is measured through the Messages API, which does not serve {}", arm.model);
            let fix = "choose a Claude model, or describe the tools in a scenario";
            found.error("provider", &format!("{}.model", arm.key), message, fix);
        }
    }
}

/// It is a warning, since a gateway or an older `anthropic-version` header may still take these.
fn sampling(sent: &ArmRequest, found: &mut Findings) {
    for field in ["temperature", "top_p", "top_k"] {
        let is_set = sent.arm.request.get(field).is_some_and(|value| !value.is_null());
        if is_set && sent.model.provider.unwrap_or_default() == Provider::Anthropic {
            let message = format!("the current version of the Messages API rejects `{field}`, on every model");
            let key = sent.arm_key(&format!("request.{field}"));
            found.warn("sampling", &key, message, "remove it, and repeat trials instead");
        }
    }
}

fn availability(sent: &ArmRequest, today: Date, found: &mut Findings) {
    let (id, key) = (&sent.arm.model, || sent.setting_key("model"));
    if sent.book.model(id).is_none() {
        let message = format!("the price book has no {id}, so its cost and its abilities are unknown");
        let guess = meant(sent.book, id).map(|name| format!("did you mean `{name}`? If not, ")).unwrap_or_default();
        let fix = format!("{guess}see `callcost prices` for the ids, or {}", how_to_add(id));
        found.warn("unknown-model", &key(), message, fix);
    }
    if let Some(task) = sent.scenario.tasks.iter().find(|task| !task.files.is_empty() && !sent.model.has_containers()) {
        let message = format!("task `{}` has files for a container, and the provider of {id} has none", task.id);
        found.error("provider", &format!("{}.files", task.key), message, "offer the data through a tool");
    }
    let retirement = match sent.model.retires {
        _ if sent.model.retired == Some(true) => Some(format!("{id} is retired, so a live run will fail")),
        Some(date) if date <= today => Some(format!("{id} was retired on {date}, so a live run will fail")),
        Some(date) if (date - today).get_days() <= NOTICE_DAYS => Some(format!("{id} retires on {date}")),
        _ => None,
    };
    if let Some(message) = retirement {
        found.warn("retired-model", &key(), message, "choose a current model from `callcost prices`");
    }
    if sent.model.programmatic == Some(false) && sent.is_programmatic() {
        let message = format!("{id} has no programmatic tool calling, so arm `{}` would not use it", sent.arm.name);
        let fix = "give the arm a newer model, or `mode: self-hosted`, which works on any";
        found.error("no-programmatic-calling", &key(), message, fix);
    }
}

/// The model that an unknown id is a part or a typo of. All ids are much alike, so a nearest one would say nothing.
fn meant<'a>(book: &'a PriceBook, id: &str) -> Option<&'a String> {
    const MOST_TYPOS: usize = 2;
    let id = id.to_lowercase().replace(['.', ' ', '_'], "-");
    let typos = |name: &&String| strsim::damerau_levenshtein(name, &id);
    let names = || book.models.keys();
    let part_of = names()
        .find(|name| name.trim_start_matches("claude-") == id)
        .or_else(|| names().find(|name| name.contains(&id)));
    part_of.or_else(|| names().min_by_key(typos).filter(|name| typos(name) <= MOST_TYPOS))
}

fn retention(sent: &ArmRequest, found: &mut Findings) {
    if !sent.scenario.zero_data_retention {
        return;
    }
    if sent.model.has_containers() && (sent.request.code_tool().is_some() || sent.is_programmatic()) {
        let message = format!(
            "arm `{}` uses Anthropic's container, which keeps data for up to 30 days, but the scenario has \
             `zero_data_retention: true`",
            sent.arm.name
        );
        let fix = if sent.arm.mode.is_hosted() {
            "use `mode: self-hosted`, which runs scripts on this machine"
        } else {
            "remove the code execution tool and the tasks' `files`"
        };
        found.error("container-retention", "zero_data_retention", message, fix);
    }
    if sent.model.needs_retention == Some(true) {
        let message = format!("{} refuses organisations with zero data retention", sent.arm.model);
        let fix = "choose another model, or remove `zero_data_retention` if yours is exempt";
        found.error("model-retention", &sent.setting_key("model"), message, fix);
    }
}
