//! Each hot part on its own, at two sizes a factor of ten apart.

use std::hint::black_box;

use callcost::internals::api::stream;
use callcost::internals::cost::catalog::Tokenizer;
use callcost::{Backend, Experiment, Message, PriceBook, RequestFacts, Results, Scenario};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use serde_json::{Value, json};

const SCENARIO: &str = r#"
model: claude-sonnet-5-5
tools:
  - name: get_page
    description: "One page of orders. Returns a JSON list of {id, amount, note}."
    input_schema: { type: object, properties: { page: { type: integer } } }
    source: { text: 'ORDERS' }
tasks:
  - prompt: How long are the first nine pages?
    solution: |
      print(sum([len(await get_page({"page": page})) for page in range(9)]))
"#;

fn orders(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let order =
        |id| json!({"id": format!("ORD-{id}"), "amount": random.u32(..90_000), "note": "Left at the loading bay"});
    (0..count).map(order).collect::<Value>().to_string()
}

fn response(calls: usize) -> Message {
    let call = |n| json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": "get_page", "input": {"page": n}});
    let usage = json!({"input_tokens": 40, "cache_read_input_tokens": 9000, "output_tokens": 700});
    let message =
        json!({"model": "claude-sonnet-5-5", "content": (0..calls).map(call).collect::<Value>(), "usage": usage});
    serde_json::from_str(&message.to_string()).expect("a message")
}

fn stream_and_meter(criterion: &mut Criterion) {
    let book = PriceBook::built_in();
    for calls in [10, 100] {
        let message = response(calls);
        let body = stream::unfold(&message);
        criterion.bench_function(&format!("stream parser/{calls} calls"), |b| {
            b.iter(|| stream::fold_body(black_box(&body)))
        });
        criterion.bench_function(&format!("meter/{calls} calls"), |b| {
            b.iter(|| {
                callcost::price(&book, &[callcost::meter_response(&RequestFacts::default(), black_box(&message), None)])
            });
        });
    }
}

fn estimator(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("estimator");
    for text in [orders(1000), orders(10_000)] {
        group.throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function(BenchmarkId::from_parameter(text.len()), |b| {
            b.iter(|| callcost::internals::cost::tokens::text(Tokenizer::From47, &text))
        });
    }
}

fn replay_and_report(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    for rounds in [10, 100] {
        let folder = tempfile::tempdir().expect("a folder");
        let file = folder.path().join("pages.yaml");
        std::fs::write(&file, SCENARIO.replace("ORDERS", &orders(70))).expect("a file");
        let run = |backend| -> Results {
            let mut experiment = Experiment::new([Scenario::load(&file).expect("a scenario")], backend);
            (experiment.rounds, experiment.fixtures) = (Some(rounds), Some(folder.path().join("fixtures")));
            runtime.block_on(experiment.run()).expect("a run").results
        };
        let results = run(Backend::Simulate { record: true, calibrate: false });
        let trials = 2 * rounds;
        criterion.bench_function(&format!("replay/{trials} trials"), |b| {
            b.iter(|| run(Backend::Replay { estimate_stale: false }))
        });
        criterion.bench_function(&format!("report/{trials} trials"), |b| {
            b.iter(|| callcost::write_report(&results, folder.path()))
        });
    }
}

criterion_group!(name = parts; config = Criterion::default().sample_size(20); targets = stream_and_meter, estimator, replay_and_report);
criterion_main!(parts);
