//! Writes the 200 tools that the `many-tools` scenario offers and never needs.
//!
//! `cargo run --example generate_tools > scenarios/tools/unrelated.json`

use serde_json::json;

const RECORDS: [(&str, [&str; 5]); 8] = [
    ("billing", ["invoice", "credit_note", "subscription", "tax_rate", "payout"]),
    ("crm", ["account", "contact", "deal", "campaign", "quote"]),
    ("helpdesk", ["ticket", "macro", "queue", "survey", "article"]),
    ("warehouse", ["pallet", "bin", "delivery", "stock_count", "supplier"]),
    ("hr", ["vacancy", "absence", "contract", "course", "shift"]),
    ("fleet", ["vehicle", "route", "fuel_card", "repair", "permit"]),
    ("monitoring", ["alert", "dashboard", "probe", "incident", "silence"]),
    ("facilities", ["room", "desk", "badge", "work_order", "meter"]),
];

/// What a tool does to a record, and the argument that it takes besides the record's id.
const ACTIONS: [(&str, &str, &str, &str); 5] = [
    ("get", "Fetches the details of", "language", "The language of labels"),
    ("audit", "Lists who has changed", "since", "The first day, as YYYY-MM-DD"),
    ("export", "Prepares a download of", "format", "Either csv or pdf"),
    ("validate", "Looks for gaps and mistakes in", "rule_set", "The rules to apply"),
    ("compare", "Shows what has changed in", "version", "The earlier version"),
];

fn main() {
    let mut lines = Vec::new();
    for (system, records) in RECORDS {
        for record in records {
            let noun = record.replace('_', " ");
            for (verb, does, argument, meaning) in ACTIONS {
                let tool = json!({
                    "name": format!("{system}_{verb}_{record}"),
                    "description": format!(
                        "{does} one {noun} in the {system} system. It changes nothing, and it needs read access. \
                         Archived records are included. If the id is unknown, search for the {noun} first, since a name \
                         is not accepted in its place."
                    ),
                    "input_schema": {
                        "type": "object",
                        "properties": {
                            "id": { "type": "string", "description": format!("The id of the {noun}") },
                            argument: { "type": "string", "description": meaning },
                        },
                        "required": ["id"],
                    },
                });
                lines.push(tool.to_string());
            }
        }
    }
    println!("[\n{}\n]", lines.join(",\n"));
}
