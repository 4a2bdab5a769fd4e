//! What the price book says that an arm's model cannot do.

use jiff::civil::Date;

use super::{Findings, Sent};
use crate::cost::catalog::{PriceBook, how_to_add};

/// How long before a retirement it is worth a warning.
const NOTICE_DAYS: i32 = 90;
const LEAST_THINKING_BUDGET: u64 = 1024;

pub(super) fn check(sent: &Sent, today: Date, found: &mut Findings) {
    availability(sent, today, found);
    retention(sent, found);
    thinking(sent, found);
    effort(sent, found);
    let (id, asked) = (&sent.arm.model, sent.scenario.max_tokens);
    if let Some(most) = sent.model.max_output.filter(|most| u64::from(asked) > *most) {
        let message = format!("{id} writes at most {most} tokens a pass, and `max_tokens` is {asked}");
        found.error("max-tokens", "max_tokens", message, format!("set `max_tokens` to {most} or less"));
    }
}

fn availability(sent: &Sent, today: Date, found: &mut Findings) {
    let (id, key) = (&sent.arm.model, || sent.setting_key("model"));
    if sent.book.model(id).is_none() {
        let message = format!("the price book has no {id}, so its cost and its abilities are unknown");
        let guess = meant(sent.book, id).map(|name| format!("did you mean `{name}`? If not, ")).unwrap_or_default();
        let fix = format!("{guess}see `callcost prices` for the ids, or {}", how_to_add(id));
        found.warn("unknown-model", &key(), message, fix);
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

/// The model that an unknown id is a part or a slip of. All ids are much alike, so a nearest one would say nothing.
fn meant<'a>(book: &'a PriceBook, id: &str) -> Option<&'a String> {
    const MOST_SLIPS: usize = 2;
    let id = id.to_lowercase().replace(['.', ' ', '_'], "-");
    let slips = |name: &&String| strsim::damerau_levenshtein(name, &id);
    let names = || book.models.keys();
    let part_of = names()
        .find(|name| name.trim_start_matches("claude-") == id)
        .or_else(|| names().find(|name| name.contains(&id)));
    part_of.or_else(|| names().min_by_key(slips).filter(|name| slips(name) <= MOST_SLIPS))
}

fn retention(sent: &Sent, found: &mut Findings) {
    if !sent.scenario.zero_data_retention {
        return;
    }
    if sent.code_tool().is_some() || sent.is_programmatic() {
        let message = format!(
            "arm `{}` uses Anthropic's container, which keeps data for up to 30 days, but the scenario has \
             `zero_data_retention: true`",
            sent.arm.name
        );
        let fix = match sent.arm.mode.is_hosted() {
            true => "use `mode: self-hosted`, which runs scripts on this machine",
            false => "remove the code execution tool and the tasks' `files`",
        };
        found.error("container-retention", "zero_data_retention", message, fix);
    }
    if sent.model.needs_retention == Some(true) {
        let message = format!("{} refuses organisations with zero data retention", sent.arm.model);
        let fix = "choose another model, or remove `zero_data_retention` if yours is exempt";
        found.error("model-retention", &sent.setting_key("model"), message, fix);
    }
}

fn thinking(sent: &Sent, found: &mut Findings) {
    let Some(thinking) = sent.request.get("thinking") else { return };
    let (id, max_tokens) = (&sent.arm.model, u64::from(sent.scenario.max_tokens));
    let budgets = LEAST_THINKING_BUDGET..max_tokens;
    let (message, fix) = match (thinking["type"].as_str(), &sent.model.thinking) {
        (None, _) => ("`thinking` has no type".to_owned(), "write, say, `thinking: adaptive`".to_owned()),
        (Some(kind), Some(accepted)) if accepted.iter().all(|accepted| accepted != kind) => {
            (format!("{id} rejects thinking of type `{kind}`"), choose("thinking", accepted))
        }
        (Some("enabled"), _) if !thinking["budget_tokens"].as_u64().is_some_and(|budget| budgets.contains(&budget)) => {
            (
                format!(
                    "a thinking budget must be at least {LEAST_THINKING_BUDGET} and below `max_tokens` ({max_tokens})"
                ),
                "give such a budget, as in `thinking: 4000`, or raise `max_tokens`".to_owned(),
            )
        }
        (Some(kind @ ("disabled" | "between_tools")), _)
            if sent.arm.effort.as_ref().is_some_and(|effort| sent.model.efforts_that_think.contains(effort)) =>
        {
            let fix = "lower `effort` to high, or remove `thinking`";
            (format!("{id} takes thinking of type `{kind}` only up to `effort: high`"), fix.to_owned())
        }
        _ => return,
    };
    found.error("thinking", &sent.setting_key("thinking"), message, fix);
}

fn effort(sent: &Sent, found: &mut Findings) {
    if let (Some(effort), Some(accepted)) = (&sent.arm.effort, &sent.model.efforts)
        && !accepted.contains(effort)
    {
        let message = format!("{} rejects `effort: {effort}`", sent.arm.model);
        found.error("effort", &sent.setting_key("effort"), message, choose("effort", accepted));
    }
}

fn choose(setting: &str, accepted: &[String]) -> String {
    match accepted {
        [] => format!("remove `{setting}`"),
        _ => format!("remove `{setting}`, or choose from: {}", accepted.join(", ")),
    }
}
