//! Programs that do more with their history than append to it.

use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use serde_json::{Value, json};

use super::program::{blocks, live, project, request, shape, statuses, stock_model, user};
use crate::support::{Api, calls, says};

const SCRIPTED_TURN: &str = "user:text assistant:server_tool_use+tool_use user:tool_result assistant:tool_use \
    user:tool_result assistant:code_execution_tool_result+tool_use user:tool_result";

#[test]
fn a_chat_gets_its_earlier_scripts_back_unless_it_keeps_only_the_words() {
    for (keeps_calls, earlier) in [(true, SCRIPTED_TURN), (false, "user:text")] {
        let api = Api::new(stock_model);
        let played = live(&project("", ""), &api, "--arm programmatic --json", |program| {
            let mut history = vec![user("How many?")];
            program.turn(&mut history, |_| {})?;
            history.retain(|message| {
                keeps_calls || message["content"][0]["type"].as_str().is_none_or(|kind| kind == "text")
            });
            history.push(user("And now?"));
            program.turn(&mut history, |_| {}).map(|text| format!("echo {text}"))
        });
        let results = played.outcome.exits(0).json();
        assert_eq!(shape(&api.requests()[7]), format!("{earlier} assistant:text {SCRIPTED_TURN}"));
        assert_eq!(results["scenarios"][0]["trials"][0]["requests"][4]["turn"], 1);
    }
}

#[test]
fn trimming_and_a_new_system_prompt_reach_the_api_and_leave_a_script_whole() {
    let trim = |body: &mut Value| {
        let messages = body["messages"].as_array_mut().unwrap();
        let length = messages.len();
        messages.drain(1..length.saturating_sub(2).max(1));
        body["system"] = format!("Step {length}").into();
    };
    let api = Api::new(stock_model);
    live(&project("", ""), &api, "--arm programmatic", |program| program.answer(trim)).outcome.exits(0);
    assert_eq!(shape(&api.requests()[3]), SCRIPTED_TURN);
    assert_eq!(
        api.requests().iter().map(|request| request["system"].clone()).collect::<Value>(),
        json!(["Step 1", "Step 3", "Step 5", "Step 5"])
    );

    let api = Api::new(
        |request| if request["system"] == "Step 7" { says("seven") } else { calls(&[("get_stock", json!({}))]) },
    );
    live(&project("", ""), &api, "--arm direct", |program| program.answer(trim)).outcome.exits(0);
    assert_eq!(shape(&api.requests()[3]), "user:text assistant:tool_use user:tool_result");
}

#[test]
fn an_edited_result_reaches_the_api() {
    let api = Api::new(stock_model);
    let clear = |body: &mut Value| {
        if body["messages"].as_array().unwrap().len() > 3 {
            body["messages"][2]["content"][0]["content"] = "cleared".into();
        }
    };
    live(&project("", ""), &api, "--arm direct", |program| program.answer(clear)).outcome.exits(0);
    assert_eq!(blocks(&api.requests()[2])[1]["content"], "cleared");
}

#[test]
fn words_beside_a_scripts_results_are_kept_from_them() {
    let remind = |body: &mut Value| {
        for results in body["messages"].as_array_mut().unwrap().iter_mut().skip(2).step_by(2) {
            results["content"].as_array_mut().unwrap().push(json!({"type": "text", "text": "Be brief."}));
        }
    };
    let api = Api::new(stock_model);
    live(&project("", ""), &api, "--arm programmatic", |program| program.answer(remind)).outcome.exits(0);
    assert_eq!(shape(&api.requests()[3]), SCRIPTED_TURN);
}

#[test]
fn conversations_at_once_stay_apart() {
    let (project, api) = (project("", "arms: { programmatic: {}, self-hosted: {} }"), Api::new(stock_model));
    let played = live(&project, &api, "--json", |program| {
        std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(|| program.answer(|_| {}))).map(|one| one.join().unwrap())
        })[0]
            .clone()
    });
    assert_eq!(statuses(&played.outcome.exits(0).json()), ["programmatic passed", "self-hosted passed"]);
    assert_eq!(api.requests().iter().filter(|request| shape(request) == SCRIPTED_TURN).count(), 3);
    assert_eq!(api.requests().len(), 3 * 4 + 3 * 3);
}

#[test]
fn a_request_that_the_client_gave_up_on_and_sent_again_is_paid_for_once() {
    // The API holds its answer until the program has hung up.
    let ((arrive, arrived), (hang_up, hung_up)) = (channel(), channel::<()>());
    let (arrived, hung_up) = (Mutex::new(arrived), Mutex::new(hung_up));
    let api = Api::new(move |_| {
        arrive.send(()).unwrap();
        hung_up.lock().unwrap().recv_timeout(Duration::from_secs(20)).ok();
        says("seven")
    });
    let is_probe = AtomicBool::new(true);
    let played = live(&project("", ""), &api, "--arm direct", |program| {
        let body = request(&[user("How many?")]);
        if !is_probe.swap(false, Ordering::Relaxed) {
            let mut first = program.send("/v1/messages", "", &body)?;
            arrived.lock().unwrap().recv().unwrap();
            first.shutdown(std::net::Shutdown::Write).unwrap();
            assert_eq!(first.read(&mut [0]).unwrap(), 0);
            hang_up.send(()).unwrap();
        }
        program.ask(&body).map(|_| "echo seven".to_owned())
    });
    played.outcome.exits(0);
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn threads_are_declined_tokens_are_counted_and_strangers_are_turned_away() {
    let api = Api::new(stock_model);
    let played = live(&project("", ""), &api, "--arm direct", |program| {
        let mut body = request(&[user("How many?")]);
        let counted: Value = serde_json::from_str(&program.post("/v1/messages/count_tokens", "", &body)?).unwrap();
        assert!(counted["input_tokens"].as_u64() > Some(100), "{counted}");
        let mut stranger = std::net::TcpStream::connect(program.url.split('/').nth(2)?).ok()?;
        std::io::Write::write_all(&mut stranger, b"POST /v1/messages HTTP/1.0\r\nx-api-key: guess\r\n\r\n").ok()?;
        assert!(std::io::read_to_string(stranger).ok()?.starts_with("HTTP/1.0 401"));
        body["thread"] = json!({"type": "create"});
        assert_eq!(program.ask(&body)?["error"]["details"]["error_code"], "thread_unsupported_request");
        program.answer(|_| {})
    });
    played.outcome.exits(0);
    assert_eq!(api.requests().len(), 3);
}
