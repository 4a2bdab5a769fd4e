use serde_json::{Value, json};

use super::*;
use crate::api::Message;

fn body(events: &[Value]) -> Vec<u8> {
    events.iter().map(|event| format!("event: x\r\ndata: {event}  \r\n\r\n")).collect::<String>().into_bytes()
}

fn start(content: Value, usage: Value) -> Value {
    json!({"type": "message_start", "message": {"id": "m", "model": "x", "content": content, "usage": usage}})
}

fn stop() -> Value {
    json!({"type": "message_stop"})
}

#[test]
fn a_resume_arrives_whole_in_its_first_event() {
    let call = json!({"type": "tool_use", "id": "t", "name": "f", "input": {"a": 1}, "novel": true});
    let message =
        fold_body(&body(&[start(json!([call]), json!({"input_tokens": 0, "output_tokens": 0})), stop()])).unwrap();
    assert_eq!(message.content[0].json(), call.to_string());
}

#[test]
fn later_counts_replace_earlier_ones_and_null_erases_nothing() {
    let delta = |usage| json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage});
    let events = [
        start(json!([]), json!({"input_tokens": 10, "output_tokens": 1})),
        delta(json!({"input_tokens": 25, "output_tokens": 5})),
        json!({"type": "something_new", "delta": 3}),
        delta(json!({"input_tokens": null, "output_tokens": 9})),
        stop(),
    ];
    let message = fold_body(&body(&events)).unwrap();
    assert_eq!((message.usage.input_tokens, message.usage.output_tokens), (Some(25), Some(9)));
    assert_eq!(message.first_pass_prompt, Some(10));
}

#[test]
fn chunk_boundaries_and_a_round_trip_change_nothing() {
    let message: Message = serde_json::from_str(
        r#"{"id":"m","model":"x","stop_reason":"tool_use","container":{"id":"c"},"first_pass_prompt":4,
            "usage":{"input_tokens":9,"output_tokens":3},"content":[
            {"type":"thinking","thinking":"","signature":"s"},{"type":"text","text":"é\n☀"},
            {"type":"tool_use","id":"t","name":"f","input":{"n":12345678901234567890123,"x":1.50}}]}"#,
    )
    .unwrap();
    let (mut splitter, mut fold) = (EventSplitter::default(), Fold::default());
    for byte in unfold(&message) {
        splitter.feed(&[byte], |data| fold.event(data)).unwrap();
    }
    assert_eq!(serde_json::to_string(&fold.finish().unwrap()).unwrap(), serde_json::to_string(&message).unwrap());
}

#[test]
fn a_stream_that_stops_or_fails_gives_no_message() {
    let opening = start(json!([]), json!({"input_tokens": 1}));
    assert!(matches!(fold_body(&body(std::slice::from_ref(&opening))), Err(StreamError::Unfinished)));
    let error = json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}});
    assert!(matches!(fold_body(&body(&[opening, error])), Err(StreamError::Api(e)) if e.kind == "overloaded_error"));
}
