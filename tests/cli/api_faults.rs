//! What the API and gateways really send: bent streams, missing usage and errors.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::*;

const ONE: &str = "run scenarios --live --rounds 1 --arm direct";
const OPENING: &str = r#"data: {"type":"message_start","message":{"model":"claude-sonnet-5-5","content":[],"usage":{"input_tokens":700,"cache_read_input_tokens":300,"output_tokens":1}}}"#;
const TEXT: &str =
    r#"data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":"seven \ud83d"}}"#;
const TOTALS: &str = r#"data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":20}}"#;
const OVERLOADED: &str = r#"data: {"type":"error","error":{"type":"overloaded_error","message":"busy"}}"#;

fn events(events: &[&str]) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_raw(events.join("\n\n") + "\n\n", "text/event-stream")
}

fn always(response: ResponseTemplate) -> Api {
    Api::raw(move |_, _| response.clone())
}

#[test]
fn a_bent_stream_has_the_same_cost_live_and_in_a_tally() {
    let bent = ["event: ping\ndata: {}", OPENING, "event: ping\ndata: alive", ": comment", "data: {}", TEXT, TOTALS];
    let (api, project) = (always(events(&bent)), stock_project(""));
    let live = project.run_live(&api.url, &format!("{ONE} --json")).exits(0).json();
    let tally = project.write("saved.sse", bent.join("\n\n")).run("tally saved.sse --json").exits(0).json();
    for totals in [&live["totals"], &tally["totals"]] {
        let counts = ["input_tokens", "cache_read_tokens", "output_tokens", "token_cost_usd"].map(|key| &totals[key]);
        assert_eq!(json!(counts), json!([700, 300, 20, "0.00163"]));
    }
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn a_response_without_usage_stops_the_run_after_one_request() {
    for usage in [json!({}), json!({"input_tokens": 0, "output_tokens": 0}), json!({"input_tokens": 9})] {
        let mut reply = calls(&[("bin_stock", json!({"bin": "A1"}))]);
        reply["usage"] = usage;
        let api = always(ResponseTemplate::new(200).set_body_json(reply));
        stock_project("").run_live(&api.url, ONE).exits(3).snapshot();
        assert_eq!(api.requests().len(), 1);
    }
}

#[test]
fn an_unreadable_response_is_paid_for_twice_at_most() {
    let sign_in = ResponseTemplate::new(200).set_body_raw("<html>Sign in</html>", "text/html");
    for response in [events(&[OPENING, r#"data: {"type":"content_bl"#]), sign_in] {
        let api = always(response);
        stock_project("").run_live(&api.url, ONE).exits(3).snapshot();
        assert_eq!(api.requests().len(), 2);
    }
}

#[test]
fn an_overload_before_the_message_is_free() {
    let attempts = AtomicUsize::new(0);
    let api = Api::raw(move |_, _| match attempts.fetch_add(1, Ordering::SeqCst) {
        0 => events(&[OVERLOADED]),
        _ => streamed(&says("seven")),
    });
    let results = stock_project("").run_live(&api.url, &format!("{ONE} --json")).exits(0).json();
    let totals = ["failed_attempts", "possibly_billed_attempts", "cost_usd"].map(|key| &results["totals"][key]);
    assert_eq!(json!(totals), json!([1, 0, "0.003"]));
}

#[test]
fn a_stream_of_nothing_but_pings_times_out() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut pinged = listener.accept().unwrap().0;
        assert!(pinged.read(&mut [0; 4096]).unwrap() > 0);
        write!(pinged, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{OPENING}\n\n").unwrap();
        while pinged.write_all(b"event: ping\ndata: {\"type\":\"ping\"}\n\n").is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        let mut answered = listener.accept().unwrap().0;
        assert!(answered.read(&mut [0; 4096]).unwrap() > 0);
        write!(answered, "HTTP/1.1 200 OK\r\n\r\n{OPENING}\n\n{TEXT}\n\n{TOTALS}\n\n").unwrap();
        answered.shutdown(std::net::Shutdown::Write).unwrap();
        answered.read_to_end(&mut Vec::new()).ok();
    });
    let results = stock_project("").run_live(&url, &format!("{ONE} --json --stall-timeout 2s")).exits(0).json();
    assert_eq!(results["totals"]["failed_attempts"], 1);
}

#[test]
fn an_error_shows_its_request_id_and_a_first_400_tells_of_workspaces() {
    let refusal = api_error(400, "invalid_request_error", "Name a workspace").insert_header("request-id", "req_011");
    stock_project("").run_live(&always(refusal).url, ONE).exits(3).snapshot();
}

#[test]
fn the_later_error_types_are_not_retried() {
    for (status, kind) in [(429, "contract_spend_limit_reached"), (400, "inference_geo_required")] {
        let api = always(api_error(status, kind, "no"));
        stock_project("").run_live(&api.url, ONE).exits(3).snapshot();
        assert_eq!(api.requests().len(), 1);
    }
    let api = always(api_error(400, "request_json_values_limit_exceeded", "too many values"));
    let results = stock_project("").run_live(&api.url, &format!("{ONE} --json")).json();
    assert_eq!(results["scenarios"][0]["trials"][0]["status"], "infeasible");
}

#[test]
fn an_empty_text_is_not_sent_back() {
    let mut first = calls(&[("bin_stock", json!({"bin": "A1"}))]);
    first["content"].as_array_mut().unwrap().insert(0, json!({"type": "text", "text": ""}));
    let (api, project) = (Api::turns(vec![first, says("seven")]), stock_project(""));
    project.run_live(&api.url, ONE).exits(0);
    let echoed: Vec<Value> = api.requests()[1]["messages"][1]["content"].as_array().unwrap().clone();
    assert_eq!(echoed.iter().map(|block| &block["type"]).collect::<Vec<_>>(), ["tool_use"]);
    project.run("run scenarios --arm direct").exits(0);
}

#[test]
#[ignore = "needs Node and OpenSSL"]
fn an_untrusted_certificate_stops_the_run_and_says_how_to_trust_it() {
    let project = stock_project("");
    let serve = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout tls.key -out tls.crt 2>/dev/null
        exec node -e \"const server = https.createServer({ key: fs.readFileSync('tls.key'), cert: fs.readFileSync('tls.crt') });
        server.listen(0, '127.0.0.1', () => console.log('https://127.0.0.1:' + server.address().port))\"";
    let server = Mock::of(std::process::Command::new("sh").args(["-c", serve]).current_dir(project.path("")));
    project.run_live(&server.url, ONE).exits(3).says("set SSL_CERT_FILE");
}
