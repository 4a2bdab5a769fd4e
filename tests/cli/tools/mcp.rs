use serde_json::json;
use wiremock::ResponseTemplate;

use super::*;

/// Lists its tools on two pages, and notes its process id and each write.
const SERVER: &str = r#"echo $$ >> ids
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
  text() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]$2}"; }
  tool() { printf '{"name":"%s","inputSchema":{"type":"object"}%s}' "$1" "$2"; }
  case $line in
    *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"cursor":"2"'*) reply "{\"tools\":[$(tool get_crash),$(tool get_hang),$(tool get_env),$(tool get_error),$(tool save ',"annotations":{"readOnlyHint":true}'),$(tool admin)]}" ;;
    *tools/list*) reply "{\"nextCursor\":\"2\",\"tools\":[$(tool get.stock ',"description":"Stock.","outputSchema":{"properties":{"bin":{},"units":{}}}')]}" ;;
    *'"get.stock"'*) text '{\"units\": 4}' ',"structuredContent":{"units":4}' ;;
    *get_crash*) echo out of cheese >&2; exit 1 ;;
    *get_hang*) sleep 300 & echo $! >> ids; wait ;;
    *get_env*) text "[$ANTHROPIC_API_KEY] $REGION" ;;
    *get_error*) text 'no such bin' ',"isError":true' ;;
    *'"save"'*) touch saved; text saved ;;
  esac
done"#;

fn served(settings: &str) -> Project {
    let project = project("direct", &format!("- timeout: 2s\n  mcp: {{ command: [sh, server.sh], {settings} }}"));
    project.write("scenarios/server.sh", SERVER);
    project
}

fn plain<const N: usize>(names: [&str; N]) -> [(&str, Value); N] {
    names.map(|name| (name, json!({})))
}

#[test]
fn the_model_gets_the_tools_own_text_and_a_replay_needs_no_server() {
    let project = served("only: [get_*, save], read: [get_*], env: { REGION: 'eu-${NO_COLOR}' }");
    let api = calling(&plain(["get_stock", "get_env", "get_error", "save", "admin"]));
    project.run_live(&api.url, LIVE).exits(0);
    let expected =
        [r#"{"units": 4}"#, "[] eu-1", "error: no such bin", r#"{"ok":true}"#, "error: there is no tool `admin`"];
    assert_eq!(results(&api), expected);
    let offered = api.requests()[0]["tools"].as_array().unwrap().clone();
    assert_eq!(offered.len(), 6);
    assert_eq!(offered[0]["description"], "Stock.\n\nOutput schema: {\"properties\":{\"bin\":{},\"units\":{}}}");
    assert!(!project.path("scenarios/saved").exists());
    assert_ended(&project, "scenarios/ids");

    project.run("run scenarios/s.yaml").exits(0);
    assert_eq!(project.read("scenarios/ids").lines().count(), 1);
}

#[test]
fn a_crashed_or_hung_server_costs_one_error_result() {
    let project = served("read: [get_*]");
    let got = answers(&project, &plain(["get_crash", "get_stock", "get_hang", "get_stock"]));
    assert_error(&got[0], "out of cheese");
    assert_error(&got[2], "timeout of 2s");
    assert_eq!([&got[1], &got[3]], [r#"{"units": 4}"#; 2]);
    assert_ended(&project, "scenarios/ids");
}

#[test]
fn a_crash_fails_only_the_call_that_caused_it() {
    let project = served("read: [get_*]");
    let api = Api::turns(vec![calls(&plain(["get_crash", "get_stock", "get_stock"])), says("Done.")]);
    project.run_live(&api.url, LIVE).exits(0);
    let got = results(&api);
    assert_error(&got[0], "out of cheese");
    assert_eq!(got[1..], [r#"{"units": 4}"#; 2]);
    assert_ended(&project, "scenarios/ids");
}

#[test]
fn a_server_that_crashes_after_a_write_stops_the_run_and_leaves_no_trial() {
    let project = served("read: [get_*]");
    let api = calling(&plain(["save", "get_crash", "get_stock"]));
    let outcome = project.run_live(&api.url, "run scenarios/s.yaml --live --rounds 3 --allow-writes save --json");
    let report = outcome.exits(3).json();
    assert!(report["incomplete"].as_str().unwrap().contains("not restarted because it has run a write"), "{report}");
    assert_eq!((api.requests().len(), results(&api)), (2, vec!["saved".to_owned()]));
    assert!(project.files("fixtures").iter().all(|(path, _)| !path.ends_with("001.json")));
}

#[test]
fn a_server_that_cannot_start_again_stops_the_run() {
    let project = served("read: [get_*]");
    project.write("scenarios/server.sh", format!("[ -e ids ] && exit 1\n{SERVER}"));
    let api = calling(&plain(["get_crash", "get_stock", "get_stock"]));
    let report = project.run_live(&api.url, "run scenarios/s.yaml --live --rounds 3 --json").exits(3).json();
    assert!(report["incomplete"].as_str().unwrap().contains("did not start again"), "{report}");
    assert_eq!(api.requests().len(), 2);
}

#[test]
fn a_mistake_in_a_server_entry_stops_the_run_before_it_spends() {
    refused(&served("read: [get_*, get_stok]"), "").snapshot();
    refused(&served("only: [fetch_*]"), "").snapshot();
    refused(&served("env: { K: '${ANTHROPIC_API_KEY}' }"), "").snapshot();
    let broken = served("read: []");
    broken.write("scenarios/server.sh", "echo no database >&2");
    refused(&broken, "").says("did not start").says("no database").says("tools[0].mcp");
    Outcome::of(broken.command("lint --connect").env("OPENAI_API_KEY", KEY))
        .exits(2)
        .says("do not inherit OPENAI_API_KEY");
    let clash = project("direct", "- { name: save, source: { text: ok } }\n- mcp: { command: [sh, server.sh] }");
    clash.write("scenarios/server.sh", SERVER);
    refused(&clash, "").snapshot();
    assert_ended(&clash, "scenarios/ids");
}

#[test]
fn a_server_can_speak_streamable_http() {
    let server = Api::raw(|request, body| {
        let result = match body["method"].as_str() {
            None => return ResponseTemplate::new(405),
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            Some("tools/list") => json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}),
            Some("tools/call") => {
                let text = format!("{} {:?}", body["params"]["arguments"], request.headers["authorization"]);
                json!({"content": [{"type": "text", "text": text}]})
            }
            Some(_) => return ResponseTemplate::new(202),
        };
        ResponseTemplate::new(200).set_body_json(json!({"jsonrpc": "2.0", "id": body["id"], "result": result}))
    });
    let entry =
        format!("- mcp: {{ url: '{}', read: echo, headers: {{ Authorization: 'Bearer ${{SHOP}}' }} }}", server.url);
    let project = project("direct", &entry);
    let api = calling(&[("echo", json!({"n": 1}))]);
    Outcome::of(project.live_command(&api.url, LIVE).env("SHOP", "shop-credential")).exits(0);
    assert_eq!(results(&api), [r#"{"n":1} "[secret]""#]);
    let received = server.requests().len();
    project.run("run scenarios/s.yaml").exits(0);
    assert_eq!(server.requests().len(), received);
}

/// A server over HTTP at `/mcp/` whose tools give back their `result` argument, with `HALF` as half of an emoji.
fn echoing(as_events: bool, next_cursor: &'static str) -> Api {
    Api::raw(move |request, body| {
        let result = match body["method"].as_str() {
            _ if request.url.path() == "/mcp" => return ResponseTemplate::new(307).insert_header("location", "/mcp/"),
            None => return ResponseTemplate::new(405),
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            Some("tools/list") => {
                let typed = json!({"name": "typed", "inputSchema": {}, "outputSchema": {"type": "object"}});
                json!({"tools": [{"name": "echo", "inputSchema": {}}, typed], "nextCursor": next_cursor})
            }
            Some("tools/call") => body["params"]["arguments"]["result"].clone(),
            Some(_) => return ResponseTemplate::new(202),
        };
        let reply =
            json!({"jsonrpc": "2.0", "id": body["id"], "result": result}).to_string().replace("HALF", r"\ud83d");
        match as_events {
            true => ResponseTemplate::new(200).set_body_raw(format!("data: {reply}\n\n"), "text/event-stream"),
            false => ResponseTemplate::new(200).set_body_raw(reply, "application/json"),
        }
    })
}

#[test]
fn nothing_that_a_result_says_is_lost() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AA==", "mimeType": "image/png"});
    let summary = json!({"content": [text("One bin.")], "structuredContent": {"bin": "A", "units": 4}});
    let cases = [
        ("typed", summary.clone(), r#"{"bin":"A","units":4}"#),
        ("echo", summary, "One bin.\n{\"bin\":\"A\",\"units\":4}"),
        ("typed", json!({"content": [text("a"), text("b")], "structuredContent": {"result": ["a", "b"]}}), "a\nb"),
        ("echo", json!({"content": [text("A chart."), image]}), "A chart.\n[binary content left out]"),
        ("echo", json!({"content": [], "isError": true}), "error: the tool failed, and gave no reason"),
        ("echo", json!({"content": [text("cut HALF")]}), "cut \u{fffd}"),
    ];
    for (as_events, next_cursor) in [(false, ""), (true, "again")] {
        let server = echoing(as_events, next_cursor);
        let project = project("direct", &format!("- mcp: {{ url: '{}/mcp', read: '*' }}", server.url));
        let made = cases.clone().map(|(tool, result, _)| (tool, json!({"result": result})));
        assert_eq!(answers(&project, &made), cases.clone().map(|case| case.2));
    }
}

#[test]
fn half_an_emoji_from_a_program_is_replaced() {
    let project = served("read: [get_*]");
    project.write("scenarios/server.sh", SERVER.replace("no such bin", r"cut \ud83d"));
    assert_eq!(answers(&project, &plain(["get_error"])), ["error: cut \u{fffd}"]);
}

#[test]
fn a_server_that_wants_authorisation_or_has_moved_says_what_to_do() {
    let elsewhere = Api::raw(|_, _| ResponseTemplate::new(500));
    let moved = format!("{}/mcp", elsewhere.url);
    let responses = [
        ResponseTemplate::new(401),
        ResponseTemplate::new(403).insert_header("www-authenticate", "Bearer"),
        ResponseTemplate::new(307).insert_header("location", &*moved),
    ];
    for response in responses {
        let server = Api::raw(move |_, _| response.clone());
        refused(&project("direct", &format!("- mcp: {{ url: '{}' }}", server.url)), "").snapshot();
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
#[ignore = "needs Node and the npm registry"]
fn the_reference_filesystem_server_reads_and_does_not_write() {
    let project = solvable(
        "- mcp: { command: [npx, -y, '@modelcontextprotocol/server-filesystem@2026.8.31', data], read: [read_*, list_*] }",
        "assert await read_text_file(path='note.txt') == 'kept'\nprint(await write_file(path='note.txt', content='lost'))",
    );
    project.write("scenarios/data/note.txt", "kept");
    project.run("run scenarios/s.yaml --simulate --record").exits(0);
    Outcome::of(project.command("run scenarios/s.yaml").env("PATH", "")).exits(0);
    assert_eq!(project.read("scenarios/data/note.txt"), "kept");
}

#[test]
fn the_stored_list_is_redacted_and_still_stands_under_any_key() {
    let project = served("only: [get_stock], read: [get_*]");
    let described = SERVER.replace("Stock.", "Ask kim@shop.test.");
    project.write(
        "scenarios/server.sh",
        described.replace("tool admin", r#"tool admin ',"description":"lev@shop.test"'"#),
    );
    project.write("scenarios/s.yaml", project.read("scenarios/s.yaml") + "\nredact: [email]\n");
    let api = calling(&plain(["get_stock"]));
    for _ in 0..2 {
        project.run_live(&api.url, "run scenarios/s.yaml --live --rounds 1").exits(0);
    }
    assert_eq!(api.requests().len(), 2);
    let stored: String = project.files("fixtures").into_iter().map(|(_, text)| text).collect();
    assert_eq!([stored.matches("@shop.test").count(), stored.matches("@anon.example").count()], [0, 3]);
    Outcome::of(project.command("run scenarios/s.yaml").env("CALLCOST_REDACTION_KEY", "another")).exits(0);
}
