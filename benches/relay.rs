//! What the relay adds to a request of 100 KB, and the memory of 32 trials at once.
//!
//! This binary is also the agent that is measured. It sends the same requests through the relay and past it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use callcost::internals::api::{Loopback, Message, Reply};
use callcost::{Backend, Endpoint, Experiment, Live, Scenario};
use serde_json::{Value, json};

const REQUESTS: usize = 200;

/// Ten messages of 10 KB. `fresh` of them differ from one request to the next, as the end of a history does.
fn body(number: usize, fresh: usize) -> String {
    let row = r#"{"id": "ORD-1042", "amount": 31400, "note": "Left at the bay"}, "#;
    let message = |index: usize| {
        let text = format!("{index} {} {}", if index + fresh >= 10 { number } else { 0 }, row.repeat(136));
        json!({"role": "user", "content": [{"type": "text", "text": text}]})
    };
    let tools = [json!({"name": "get_order", "input_schema": {"type": "object"}})];
    let messages: Value = (0..10).map(message).collect();
    json!({"model": "claude-sonnet-5-5", "max_tokens": 100, "stream": true, "tools": tools, "messages": messages})
        .to_string()
}

/// The median time of some requests over one connection.
fn median(url: &str, requests: usize, fresh: usize, pause: Duration) -> Duration {
    let address = format!("{}/", url.trim_start_matches("http://"));
    let (host, prefix) = address.split_once('/').expect("it has a slash");
    let mut stream = BufReader::new(TcpStream::connect(host).expect("a connection"));
    stream.get_ref().set_nodelay(true).expect("a socket");
    let mut times = Vec::new();
    for body in (0..requests).map(|number| body(number, fresh)) {
        let head =
            format!("POST /{prefix}v1/messages HTTP/1.1\r\nhost: {host}\r\ncontent-length: {}\r\n\r\n", body.len());
        let (request, mut length) = (head + &body, 0);
        let started = Instant::now();
        stream.get_mut().write_all(request.as_bytes()).expect("a request");
        for line in (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
            length = line.strip_prefix("content-length: ").map_or(length, |text| text.parse().expect("a length"));
        }
        stream.read_exact(&mut vec![0; length]).expect("a reply");
        times.push(started.elapsed());
        std::thread::sleep(pause);
    }
    times.sort();
    times[requests / 2]
}

fn act_as_agent(job: &str, api: &str) {
    let relay = std::env::var("ANTHROPIC_BASE_URL").expect("callcost sets it");
    if job == "memory" {
        median(&relay, 10, 1, Duration::from_millis(100));
        return;
    }
    let mut report = String::new();
    for fresh in [1, 10] {
        let [relayed, direct] = [relay.as_str(), api].map(|url| median(url, REQUESTS, fresh, Duration::ZERO));
        let (size, added) = (body(0, 0).len() / 1000, relayed.saturating_sub(direct));
        report += &format!("{size} KB, {fresh}0% new: {relayed:.2?} relayed, {direct:.2?} direct, {added:.2?} added\n");
    }
    std::fs::write("report.txt", report).expect("a file");
}

async fn run(job: &str, api: &str, rounds: u32) -> String {
    let folder = tempfile::tempdir().expect("a folder");
    let (file, program) = (folder.path().join("relay.yaml"), std::env::current_exe().expect("a path"));
    let scenario = json!({
        "agent": {"command": [program, "--agent", job, api], "read": "get_order"},
        "tasks": [{"id": "t"}], "arms": {"direct": {}}, "max_passes": 1000,
    });
    std::fs::write(&file, scenario.to_string()).expect("a file");
    let mut live = Live::new(Endpoint::new(api, "unused").expect("an endpoint"));
    live.budget = Some(100_000.into());
    let mut experiment = Experiment::new([Scenario::load(&file).expect("a scenario")], Backend::Live(live));
    (experiment.rounds, experiment.concurrency) = (Some(rounds), 32);
    experiment.fixtures = Some(folder.path().join("fixtures"));
    assert_eq!(experiment.run().await.expect("a run").results.incomplete, None);
    std::fs::read_to_string(folder.path().join("report.txt")).unwrap_or_default()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if let [_, flag, job, api] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--agent"
    {
        return act_as_agent(job, api);
    }
    let reply = r#"{"model": "claude-sonnet-5-5", "content": [{"type": "text", "text": "Done."}],
        "stop_reason": "end_turn", "usage": {"input_tokens": 25000, "output_tokens": 3}}"#;
    let reply: Message = serde_json::from_str(reply).expect("a message");
    let api = Loopback::start(0, move |_, _| Reply::message(&reply, true)).await.expect("a server");
    // The first round runs alone, and the other 32 together.
    run("memory", &api.url(), 33).await;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).map_or("unknown", str::trim);
    println!("32 trials at once, the mock API included: a peak of {peak}");
    print!("{}", run("time", &api.url(), 1).await);
}
