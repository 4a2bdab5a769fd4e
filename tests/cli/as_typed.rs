//! Text goes into a prompt as it was typed.

use crate::support::{Api, Project, says};

const HEAD: &str = "model: claude-sonnet-5-5\ncache: none\narms: { direct: {} }\n";

/// The prompts that a live run sends, in order of their text.
fn prompts(project: &Project, flags: &str) -> Vec<String> {
    let api = Api::turns(vec![says("done")]);
    project.run_live(&api.url, &format!("run scenarios --live --rounds 1 {flags}")).exits(0);
    let text = |request: &serde_json::Value| request["messages"][0]["content"].as_str().unwrap().to_owned();
    let mut prompts: Vec<String> = api.requests().iter().map(text).collect();
    prompts.sort();
    prompts
}

#[test]
fn cells_of_a_task_file_keep_their_spelling() {
    let tasks =
        "tasks:\n- { file: a.csv, prompt: '{{ v }} {{ area }} {{ n }}' }\n- { file: b.jsonl, prompt: 'j {{ v }}' }\n";
    let project = Project::with_scenario(&format!("{HEAD}{tasks}"));
    project.write("scenarios/a.csv", "id,v,area,n\nx,1.10,(415),None\ny,1.1,212,2\n");
    project.write("scenarios/b.jsonl", "{\"v\": 2.50}\n{\"v\": 1e3}\n");
    assert_eq!(prompts(&project, ""), ["1.1 212 2", "1.10 (415) None", "j 1e3", "j 2.50"]);
}

#[test]
fn parameters_and_bare_prompts_keep_their_spelling() {
    let yaml =
        "params: { v: 1.10, code: 0x1F }\ntasks:\n- prompt: v{{ v }} {{ code }}\n- prompt: 2.50\n- prompt: [3.50]\n";
    let project = Project::with_scenario(&format!("{HEAD}{yaml}"));
    assert_eq!(prompts(&project, ""), ["2.50", "3.50", "v1.10 0x1F"]);
    assert_eq!(prompts(&project, "--set v=1.20 --task task-1"), ["v1.20 0x1F"]);
    assert_eq!(prompts(&project, "--set v=1.1 --task task-1"), ["v1.1 0x1F"]);
}

#[test]
fn a_number_is_text_where_text_is_asked_for_and_quotes_do_not_hide_one() {
    let tasks = "tasks:\n- prompt: &v 1.10\n- prompt: *v\n- prompt: 12e4567\n- { <<: { prompt: True } }\n";
    let project = Project::with_scenario(&format!("{HEAD}name: é\nmax_tokens: '90'\ncommit_fixtures: 'true'\n{tasks}"));
    assert_eq!(prompts(&project, ""), ["1.10", "1.10", "12e4567", "True"]);
}

#[test]
fn a_prompt_that_a_hash_would_cut_is_refused() {
    let project = Project::with_scenario(&format!("{HEAD}tasks:\n- prompt: Refund order #1042 today\n"));
    project.run("lint scenarios").exits(2).snapshot();
    project
        .write("scenarios/s.yaml", format!("{HEAD}max_tokens: 90 #short\ntasks:\n- prompt: Refund it # a comment\n"));
    assert_eq!(prompts(&project, ""), ["Refund it"]);
}
