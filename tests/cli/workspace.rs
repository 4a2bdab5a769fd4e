//! `bash`, the text editor and memory, as a scripted model uses them in a live run.

use serde_json::{Value, json};

use crate::support::{Api, KEY, Outcome, Project, calls, says};

const EDITOR: &str = "str_replace_based_edit_tool";
const FILE_TOOLS: &str = "{ type: text_editor_20250728, max_characters: 40 }, { type: memory_20250818 }";
const LIVE: &str = "run --live scenarios --rounds 1";

/// A project with a workspace of one file, and a file beside it that no tool may reach.
fn project(tools: &str, settings: &str) -> Project {
    let project = Project::with_scenario(&format!(
        "model: claude-sonnet-5-5\ncache: none\ntools: [{tools}]\nworkspace: {{ folder: files, {settings} }}\n\
         tasks: [{{ prompt: Work. }}]\narms: {{ direct: {{ mode: direct }} }}\n"
    ));
    project.write("scenarios/files/a.txt", "one\ntwo\n").write("scenarios/private.txt", "planted text");
    project.write("tmp/private.txt", "planted text");
    project
}

/// Plays these calls one a turn, and gives each result with `!` before an error.
fn play(project: &Project, steps: &[(&str, Value)]) -> Vec<String> {
    let api = Api::turns(steps.iter().map(|step| calls(std::slice::from_ref(step))).chain([says("Done.")]).collect());
    let mut command = project.live_command(&api.url, LIVE);
    Outcome::of(command.env("TMPDIR", project.path("tmp")).env("HOME", project.path("scenarios"))).exits(0);
    assert_eq!(std::fs::read_dir(project.path("tmp")).unwrap().count(), 1, "the copy is removed");
    assert_eq!(project.read("scenarios/files/a.txt"), "one\ntwo\n");
    let text = |block: &Value| {
        format!("{}{}", if block["is_error"] == true { "!" } else { "" }, block["content"].as_str().unwrap_or_default())
    };
    api.results().iter().map(text).collect()
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

fn view(tool: &'static str, path: &str) -> (&'static str, Value) {
    (tool, json!({"command": "view", "path": path}))
}

fn create(tool: &'static str, path: &str, text: &str) -> (&'static str, Value) {
    (tool, json!({"command": "create", "path": path, "file_text": text}))
}

#[test]
fn the_editor_works_on_a_copy() {
    let replace =
        |old, new| (EDITOR, json!({"command": "str_replace", "path": "a.txt", "old_str": old, "new_str": new}));
    let steps = [
        replace("o", "0"),
        replace("two", "2"),
        (EDITOR, json!({"command": "insert", "path": "/workspace/a.txt", "insert_line": 1, "insert_text": "1.5"})),
        (EDITOR, json!({"command": "view", "path": "a.txt", "view_range": [2, -1]})),
        create(EDITOR, "new/long.txt", &"é".repeat(41)),
        view(EDITOR, "new/long.txt"),
        view(EDITOR, "."),
        (EDITOR, json!({"command": "delete", "path": "a.txt"})),
    ];
    let results = play(&project(FILE_TOOLS, ""), &steps);
    assert!(results[0].starts_with("!`old_str` is in the file 2 times"));
    assert_eq!(results[3], "     2\t1.5\n     3\t2\n");
    assert!(results[5].starts_with(&format!("     1\t{}\n[Cut in line 1", "é".repeat(40))));
    assert!(results[6].ends_with("\n./a.txt\n./new/\n./new/long.txt"), "{}", results[6]);
    assert!(results[7].starts_with('!'));
}

#[test]
fn memory_starts_from_the_workspace_and_stays_in_its_folder() {
    let project = project(FILE_TOOLS, "");
    project.write("scenarios/files/memories/old.md", "known");
    let rename = |old, new| ("memory", json!({"command": "rename", "old_path": old, "new_path": new}));
    let delete = |path| ("memory", json!({"command": "delete", "path": path}));
    let steps = [
        rename("/memories/old.md", "/memories/kept/new.md"),
        create("memory", "/memories/draft.md", "x"),
        delete("/memories/draft.md"),
        view("memory", "/memories"),
        view("memory", "/memories/kept/new.md"),
        view("memory", "/memories/../a.txt"),
        rename("/memories/kept", "/memories/../kept"),
        delete("/memories/.."),
        delete("/memories"),
    ];
    let results = play(&project, &steps);
    assert!(results[3].ends_with(":\n/memories/kept/\n/memories/kept/new.md"), "{}", results[3]);
    assert_eq!(results[4], "     1\tknown");
    assert!(results[5..].iter().all(|result| result.starts_with('!')), "{results:?}");
}

#[cfg(unix)]
#[test]
fn no_path_leads_out_of_the_workspace() {
    let project = project(FILE_TOOLS, "");
    let link = |target, name| std::os::unix::fs::symlink(target, project.path("scenarios/files").join(name)).unwrap();
    let private = project.path("scenarios/private.txt");
    link(private.clone(), "file-link");
    link(project.path("scenarios"), "folder-link");
    link("../../private.txt".into(), "relative-link");
    link("a.txt".into(), "inner-link");
    let ways_out = [
        "../../private.txt",
        "/workspace/../../private.txt",
        private.to_str().unwrap(),
        "file-link",
        "relative-link",
        "folder-link/private.txt",
    ];
    let hostile = "-rf $(x);\n..\\..\\'b'";
    let mut steps = vec![view(EDITOR, "inner-link"), create(EDITOR, hostile, "x"), view(EDITOR, "/workspace")];
    steps.extend(ways_out.iter().flat_map(|path| [view(EDITOR, path), create(EDITOR, path, "changed")]));
    steps.push(create(EDITOR, "folder-link/new/file", "x"));
    let results = play(&project, &steps);

    assert!(results[0].contains("two"));
    assert!(results[2].contains("\n/workspace/-rf $(x);?..\\..\\'b'\n"), "{}", results[2]);
    assert!(!results[2].contains("private.txt"));
    for result in results[3..].iter() {
        assert!(result.contains("leads outside /workspace"), "{result}");
    }
    assert_eq!([project.read("scenarios/private.txt"), project.read("tmp/private.txt")], ["planted text"; 2]);
    assert!(!project.path("scenarios/new").exists());
}

#[test]
fn each_trial_gets_a_fresh_copy_and_a_replay_runs_nothing() {
    let project = project(FILE_TOOLS, "");
    let edit = json!({"command": "str_replace", "path": "a.txt", "old_str": "one", "new_str": "1"});
    let api = Api::turns(vec![calls(&[(EDITOR, edit)]), says("Done.")]);
    project.run_live(&api.url, "run --live scenarios --rounds 2 --concurrency 1").exits(0);
    assert_eq!(api.requests().len(), 4);
    assert_eq!(api.results()[0]["content"], "Edited a.txt.");
    project.write("scenarios/files/a.txt", "the edit would fail now");
    project.run("run scenarios").exits(0);
}

#[test]
fn without_a_sandbox_bash_is_refused_before_anything_is_sent() {
    let api = Api::turns(vec![says("Done.")]);
    for settings in ["", "wrapper: [no-such-jail]"] {
        let project = project("{ type: bash_20250124 }", settings);
        Outcome::of(project.live_command(&api.url, LIVE).env("PATH", project.path("tmp"))).exits(2).snapshot();
    }
    assert!(api.requests().is_empty());
}

#[test]
#[ignore = "needs bubblewrap"]
fn bash_keeps_its_state_until_it_restarts() {
    let steps = [
        bash("mkdir sub && cd sub; export N='it'\\''s'; echo made > b.txt; mkfifo pipe; exec >/dev/null"),
        bash("cat; echo 'open"),
        bash("echo $N $PWD; echo warned >&2; printf end"),
        view(EDITOR, "/workspace/sub/b.txt"),
        view(EDITOR, "sub/pipe"),
        ("bash", json!({"restart": true})),
        bash("echo \"[$N]\" $PWD; false"),
        bash("chmod 0 sub; exit 3"),
        bash("cat a.txt"),
    ];
    let results = play(&project("{ type: bash_20250124 }, { type: text_editor_20250728 }", ""), &steps);
    assert!(results[1].starts_with('!') && results[1].ends_with("Exit code 2."), "{}", results[1]);
    assert_eq!(results[2..4], ["it's /workspace/sub\nwarned\nend", "     1\tmade\n"]);
    assert!(results[4].contains("not a regular file"));
    assert_eq!(results[6], "![] /workspace\nExit code 1.");
    assert!(results[7].starts_with("!Exit code 3. The shell has ended"));
    assert_eq!(results[8], "one\ntwo\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn bash_sees_no_network_key_or_file_of_the_user() {
    let project = project("{ type: bash_20250124 }", "");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let steps = [
        bash(&format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port())),
        bash(&format!("cat {}", project.path("scenarios/private.txt").display())),
        bash("cat ../../private.txt ~/private.txt"),
        bash("test -w /usr || test -w /"),
        bash("env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'"),
    ];
    let results = play(&project, &steps);
    assert!(results[..4].iter().all(|result| result.starts_with('!') && !result.contains("planted")), "{results:?}");
    assert!(results[4].contains("PATH=") && !results[4].contains("ANTHROPIC") && !results[4].contains(KEY));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_home_among_the_system_folders_is_hidden_too() {
    let api = Api::turns(vec![calls(&[bash("ls /usr/share | wc -l")]), says("Done.")]);
    let project = project("{ type: bash_20250124 }", "");
    Outcome::of(project.live_command(&api.url, LIVE).env("HOME", "/usr/share")).exits(0);
    assert_eq!(api.results()[0]["content"], "0\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_past_a_limit_costs_one_error_result() {
    let project = project("{ type: bash_20250124, timeout: 3s, max_result_bytes: 1000 }", "");
    let results = play(&project, &[bash("yes"), bash("sleep 600 & sleep 600"), bash("yes | head -c 1000")]);
    assert!(results[0].starts_with("!The output is over the limit of 1000 bytes"), "{}", results[0]);
    assert!(results[1].starts_with("!The command did not finish within 3s"), "{}", results[1]);
    assert_eq!(results[2].len(), 1000);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_allow_list_holds_in_a_real_shell() {
    let project = project("{ type: bash_20250124 }", "allow: [ls, printf, wc]");
    let steps = [bash("ls; touch b"), bash("printf -v 'a[$(touch c)]' x"), bash("ls | wc -l")];
    let results = play(&project, &steps);
    assert!(results[0].starts_with("!`touch` is not allowed"));
    assert_eq!(results[2].trim(), "1");
}

#[test]
#[ignore = "needs bash"]
fn a_wrapper_gets_the_copy_and_no_api_variable() {
    let project = project("{ type: bash_20250124 }", "wrapper: [env, 'COPY={workspace}']");
    let results = play(&project, &[bash("cat \"$COPY/a.txt\"; echo \"[$ANTHROPIC_BASE_URL]\"")]);
    assert_eq!(results, ["one\ntwo\n[]\n"]);
}

#[test]
#[ignore = "needs bash"]
fn a_dot_in_the_search_path_never_finds_the_sandbox_in_the_copy() {
    let project = project("{ type: bash_20250124 }", "wrapper: [env]");
    let steps = [bash("ln -s \"$(type -P false)\" env"), ("bash", json!({"restart": true})), bash("echo started")];
    let api = Api::turns(steps.map(|step| calls(&[step])).into_iter().chain([says("Done.")]).collect());
    let search = format!(".:{}", std::env::var("PATH").unwrap());
    Outcome::of(project.live_command(&api.url, LIVE).env("PATH", search)).exits(0);
    assert_eq!(api.results()[2]["content"], "started\n");
}
