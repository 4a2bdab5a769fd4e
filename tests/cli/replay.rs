//! Replays: the recorded figures when nothing has changed, and the change itself when something has.

mod privacy;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

fn recorded(more: &str, flags: &str) -> (Project, Value) {
    let project = stock_project(more);
    let live = project.run_live(&stock_api().url, &format!("run scenarios --live --json {flags}")).exits(0).json();
    (project, live)
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    assert!(project.read(file).contains(from));
    project.write(file, project.read(file).replace(from, to));
}

#[test]
fn a_replay_reports_what_was_recorded_and_twice_gives_the_same_files() {
    let (project, live) = recorded("", "--rounds 12 --concurrency 8 --set cache=warm");
    let replay = project.run("run scenarios --set cache=warm --json --out one").exits(0).json();
    assert_eq!(
        (&replay["totals"], &replay["scenarios"][0]["verdict"]),
        (&live["totals"], &live["scenarios"][0]["verdict"])
    );
    project.run("run scenarios --set cache=warm --out two").exits(0);
    let reports = |folder| project.files(folder).into_iter().filter(|(path, _)| !path.ends_with(".gitignore"));
    let texts = |folder| reports(folder).map(|(_, text)| text).collect::<Vec<_>>();
    assert!(texts("one").len() == 5 && texts("one") == texts("two"));
}

#[test]
fn playing_a_recording_twice_is_not_more_evidence() {
    let (project, _) = recorded("", "--rounds 2");
    let scenario = project.run("run scenarios --rounds 10 --json").exits(0).json()["scenarios"][0].take();
    assert_eq!(json!([scenario["rounds"], scenario["verdict"]["outcome"]]), json!([2, "too_few_rounds"]));
}

#[test]
fn a_changed_word_or_cell_fails_and_is_shown() {
    let (project, _) = recorded("", "--rounds 1");
    edit(&project, "scenarios/s.yaml", "first bin", "topmost bin");
    project.run("run scenarios").exits(1).snapshot();
    project.run("run scenarios --json").exits(1).snapshot_stderr();
    assert!(!project.run("run scenarios --no-transcripts").exits(1).stdout.contains("topmost"));
    assert!(
        project.files("reports").iter().all(|(_, text)| !text.contains("topmost") && !text.contains("night shift"))
    );

    edit(&project, "scenarios/s.yaml", "topmost bin", "first bin");
    edit(&project, "scenarios/bins.csv", "A1,7", "A1,7431");
    project.run("run scenarios --arm programmatic").exits(1).snapshot();
}

#[test]
fn a_missing_fixture_or_a_changed_cap_fails() {
    let (project, _) = recorded("", "--rounds 1 --arm direct");
    project.run("run scenarios --json").exits(1).snapshot_stderr();
    project.run("run scenarios --arm direct --model claude-opus-5-5").exits(1).snapshot();
    edit(&project, "scenarios/s.yaml", "max_tokens", "max_requests: 1\nmax_tokens");
    project.run("run scenarios --arm direct").exits(1).snapshot();
}

#[test]
fn a_small_rewording_passes_on_an_estimate_and_a_large_one_does_not() {
    let (project, live) = recorded("", "--rounds 1");
    edit(&project, "scenarios/s.yaml", "first bin", "very first bin");
    project.run("run scenarios").exits(1).snapshot();
    let passed = project.run("run scenarios --stale estimate").exits(0).snapshot_stderr();
    assert_eq!(
        serde_json::from_str::<Value>(&project.read("reports/latest/results.json")).unwrap()["totals"],
        live["totals"],
        "{passed:?}"
    );
    edit(&project, "scenarios/s.yaml", "very first", &"very ".repeat(400));
    project.run("run scenarios --stale estimate").exits(1);
    edit(&project, "scenarios/s.yaml", &"very ".repeat(400), "first");
    edit(&project, "scenarios/s.yaml", "sonnet-5-5", "sonnet-5");
    project.run("run scenarios --stale estimate").exits(1);
}

#[test]
fn recording_again_replaces_stale_trials_and_their_data() {
    let (project, _) = recorded("", "--rounds 2");
    edit(&project, "scenarios/bins.csv", "night shift", "day shift");
    project.run_live(&stock_api().url, "run scenarios --live --rounds 2").exits(0).snapshot_stderr();
    project.run("run scenarios").exits(0);
    assert!(project.files("fixtures/stock").iter().all(|(_, text)| !text.contains("night shift")));
}

#[test]
fn a_fixture_grows_with_the_conversation_and_holds_each_result_once() {
    let size = |turns: usize| {
        let api = Api::new(move |request| {
            if turn_of(request) < turns { calls(&[("bin_stock", json!({"bin": "A1"}))]) } else { says("seven") }
        });
        let project = stock_project("");
        project.run_live(&api.url, "run scenarios --live --rounds 2 --arm direct").exits(0);
        let text: String = project.files("fixtures").into_iter().map(|(_, text)| text).collect();
        assert_eq!(text.matches("night shift").count(), 1);
        text.len()
    };
    assert!(size(40) < 11 * size(4));
}

#[test]
fn a_damaged_or_newer_file_is_named_and_left_alone() {
    let (project, _) = recorded("", "--rounds 1");
    let (file, api) = ("fixtures/stock/live/count/direct/001.json", stock_api());
    let whole = project.read(file);
    for text in [whole[..200].to_owned(), whole.replace("\"format\": 1", "\"format\": 2")] {
        project.write(file, &text).run("run scenarios").exits(2).snapshot();
        project.run_live(&api.url, "run scenarios --live --fresh").exits(2).snapshot();
        assert_eq!((project.read(file), api.requests().len()), (text, 0));
    }
    project.write(file, whole.replace('\n', "\r\n")).run("run scenarios").exits(0);
    edit(&project, "reports/latest/results.json", "\"format\": 1", "\"format\": 2");
    project.run("report reports/latest --out other").exits(2).snapshot();
    project.run("run scenarios").exits(2).snapshot();
}

#[test]
fn fixtures_and_results_of_format_1_still_open() {
    let (stored, project) = (root().join("tests/format-1"), Project::new());
    let saved: Value = serde_json::from_slice(&std::fs::read(stored.join("results.json")).unwrap()).unwrap();
    let replayed = project.run(&format!("run '{}' --json", stored.display())).exits(0).json();
    let redrawn = project.run(&format!("report '{}' --json", stored.display())).exits(0).json();
    for (name, count) in saved["totals"].as_object().unwrap().iter().filter(|(name, _)| !name.ends_with("_usd")) {
        assert_eq!([&replayed["totals"][name], &redrawn["totals"][name]], [count; 2], "{name}");
    }
}

#[test]
fn serve_gives_the_first_whole_request_match() {
    let (project, api) = (stock_project(""), stock_api());
    project.run_live(&api.url, "run scenarios --live --rounds 1 --arm direct").exits(0);
    let mut server = project.command("serve scenarios").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let post = |body: &Value| {
        let mut stream = std::net::TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        write!(stream, "POST /v1/messages HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.to_string().len())
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    let mut request = api.requests().pop().unwrap();
    let streamed = post(&request);
    request["stream"] = false.into();
    let whole = post(&request);
    request["messages"][0]["content"] = "Something else".into();
    let missed = post(&request);
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(streamed.contains("text_delta") && whole.contains(r#""text":"seven""#), "{streamed}{whole}");
    assert!(missed.contains(" 400 ") && missed.contains("Something else"), "{missed}");
}

#[test]
fn a_closed_pipe_is_not_a_panic() {
    let (project, _) = recorded("", "--rounds 1");
    for command in ["run scenarios", "run scenarios --json", "prices", "completions bash", "schema"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = project.command(command).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{command}");
    }
}
