use std::sync::Arc;

use callcost::{Backend, Experiment, Message, PriceBook, RequestFacts, RustTool, Scenario};

const SCENARIO: &str = r#"
model: claude-sonnet-5-5
tools:
  - name: bin_stock
    description: "One bin's stock. Returns a JSON object {bin, units}."
    input_schema: { type: object, properties: { bin: { type: string } } }
    source: { rust: true }
tasks:
  - prompt: How many units are in bin A1?
    solution: |
      print(await bin_stock({"bin": "A1"}))
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Load a scenario.
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("stock.yaml"), SCENARIO)?;
    let scenario = Scenario::load(folder.path().join("stock.yaml"))?;

    // Run it on the simulator, with its tool written in Rust.
    let bin_stock: RustTool =
        Arc::new(|input| Box::pin(async move { Ok(format!(r#"{{"bin":{},"units":7}}"#, input["bin"])) }));
    let mut experiment = Experiment::new([scenario], Backend::Simulate { record: false, calibrate: false });
    experiment.tools.insert("bin_stock".to_owned(), bin_stock);
    let results = experiment.run().await?.results;
    println!("{}", results.summary);
    assert_eq!(results.scenarios[0].verdict.winner.as_deref(), Some("direct"));

    // Write its reports.
    callcost::write_report(&results, folder.path())?;
    assert!(folder.path().join("index.html").exists());

    // Meter and price a response from your own agent.
    let response: Message = serde_json::from_str(
        r#"{"model": "claude-sonnet-5-5", "content": [], "usage": {"input_tokens": 1000, "output_tokens": 100}}"#,
    )?;
    let used = callcost::meter_response(&RequestFacts::default(), &response, None);
    assert_eq!(callcost::price(&PriceBook::built_in(), &[used]).cost_usd, Some("0.003".parse()?));
    Ok(())
}
