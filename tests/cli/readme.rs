//! The commands and examples in the README and the manual do what they say.

use crate::support::*;

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

fn page(name: &str) -> String {
    std::fs::read_to_string(root().join(name)).unwrap()
}

/// The arguments of each callcost command in one of the README's blocks.
fn commands(block: usize) -> Vec<String> {
    let readme = page("README.md");
    let lines = blocks(&readme, "sh")[block].lines().map(|line| line.split(" #").next().unwrap().trim());
    let arguments = lines.filter_map(|line| line.strip_prefix("callcost ").or(line.strip_prefix("cargo run -- ")));
    arguments.map(str::to_owned).collect()
}

#[test]
fn the_first_command_replays_the_shipped_scenarios() {
    let (project, [command]) = (Project::new(), commands(0).try_into().unwrap());
    let outcome = Outcome::of(project.command(&command).current_dir(root()).arg("--out").arg(project.path("out")));
    outcome.exits(0).says("simulated");
    assert!(project.read("out/index.html").contains("expense-audit"));
}

#[test]
fn the_demo_is_estimated_measured_and_replayed() {
    let (project, api) = (Project::new(), Api::turns(vec![says("SKU-1008, SKU-1020 and SKU-1027")]));
    let [init, simulate, live, replay] = commands(1).try_into().unwrap();
    project.run(&init).exits(0);
    project.run(&simulate).exits(0).says("estimated");
    project.run_live(&api.url, &live).exits(0).says("measured");
    drop(api);
    project.run(&replay).exits(0).says("measured");
}

#[test]
#[ignore = "needs Node and npm"]
fn an_mcp_server_gives_an_estimate() {
    let project = Project::new();
    project.write("docs/note.md", "A note.");
    let [init, simulate] = commands(2).try_into().unwrap();
    project.run(&init).exits(0);
    project.run(&simulate).exits(0).says("estimated");
}

#[test]
fn the_manuals_scenario_takes_its_volume_gate_and_prices() {
    let (scenarios, billing, ci) = (page("docs/scenarios.md"), page("docs/method/billing.md"), page("docs/ci.md"));
    let scenario = blocks(&scenarios, "yaml")[0].split("volume:").next().unwrap();
    let project = Project::with_scenario(&[scenario, blocks(&billing, "yaml")[0], blocks(&ci, "yaml")[0]].concat());
    project.write("prices.yaml", blocks(&billing, "yaml")[1]);
    project
        .run("run scenarios --simulate --prices prices.yaml --model gateway/large")
        .exits(0)
        .says("100,000 tasks a month");
}

#[test]
fn the_sample_report_is_current() {
    let project = Project::new();
    let mut command = project.command("run scenarios/expense-audit.yaml --out");
    Outcome::of(command.arg(project.path("out")).current_dir(root())).exits(0);
    // The one thing that a replay takes from the calendar is the warning that the price book is old.
    let is_comparable = !project.read("out/results.json").contains("days ago");
    for name in ["trials.csv", "index.html", "results.json", "summary.md", "junit.xml"].iter().take(if is_comparable {
        5
    } else {
        1
    }) {
        let is_current = project.read(&format!("out/{name}")) == page(&format!("reports/sample/{name}"));
        assert!(
            is_current,
            "{name} is out of date: cargo run -- run scenarios/expense-audit.yaml --out reports/sample"
        );
    }
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let docs = std::fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for file in docs.filter(|file| file.extension().is_some_and(|end| end == "md")).chain([root().join("README.md")]) {
        for found in link.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
            let target = if found[1].is_empty() { file.clone() } else { file.with_file_name(&found[1]) };
            assert!(target.exists(), "{file:?} links to {target:?}");
            let Some(anchor) = found.get(2) else { continue };
            let slug = |heading: &str| {
                heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['\'', '`', ','], "")
            };
            let text = std::fs::read_to_string(&target).unwrap();
            assert!(
                text.lines().any(|line| line.starts_with('#') && slug(line) == anchor.as_str()),
                "{file:?}: {}",
                &found[0]
            );
        }
    }
}
