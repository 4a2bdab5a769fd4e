//! Live runs of Claude on Bedrock, Vertex, Foundry and Claude Platform on AWS.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

const TOKEN: &str = "planted-cloud-token-13579";
const DIRECT: &str = "run scenarios --live --rounds 1 --json --arm direct";

/// A server that answers as a model, and keeps each request's path, headers and body.
struct Platform {
    name: &'static str,
    api: Api,
    seen: Arc<Mutex<Vec<Value>>>,
}

impl Platform {
    fn new(name: &'static str) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let api = Api::raw(move |request, body| {
            let headers: BTreeMap<_, _> = (request.headers.iter())
                .filter(|(name, _)| ["auth", "api-key", "anthropic-"].iter().any(|part| name.as_str().contains(part)))
                .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
                .collect();
            log.lock().unwrap().push(json!({"path": request.url.path(), "headers": headers, "body": body}));
            streamed(&stock_reply(body))
        });
        Self { name, api, seen }
    }

    fn set_up<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let (base, path, credential) = match self.name {
            "aws" => ("ANTHROPIC_AWS_BASE_URL", "", "ANTHROPIC_AWS_API_KEY"),
            "bedrock" => ("ANTHROPIC_BEDROCK_BASE_URL", "", "AWS_BEARER_TOKEN_BEDROCK"),
            "bedrock-mantle" => ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "/anthropic", "AWS_BEARER_TOKEN_BEDROCK"),
            "foundry" => ("ANTHROPIC_FOUNDRY_BASE_URL", "/anthropic/", "ANTHROPIC_FOUNDRY_API_KEY"),
            _ => ("ANTHROPIC_VERTEX_BASE_URL", "/v1", "ANTHROPIC_VERTEX_ACCESS_TOKEN"),
        };
        command.env("CALLCOST_PLATFORM", self.name).env(base, format!("{}{path}", self.api.url)).env(credential, TOKEN);
        command.env("AWS_REGION", "eu-west-1").env("ANTHROPIC_AWS_WORKSPACE_ID", "wrkspc_1");
        command.env("ANTHROPIC_VERTEX_PROJECT_ID", "shop").env("CLOUD_ML_REGION", "us-east5")
    }

    /// Runs with Anthropic's own key set too, which must stay at home.
    fn run(&self, project: &Project, arguments: &str) -> Outcome {
        Outcome::of(self.set_up(&mut project.command(arguments)).env("ANTHROPIC_API_KEY", KEY))
    }
}

#[test]
fn each_platform_gets_its_own_credential_and_a_region_costs_a_tenth_more() {
    let vertex = "/v1/projects/shop/locations/us-east5/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict";
    for (name, model, path, cost) in [
        ("aws", "claude-sonnet-5-5", "/v1/messages", "0.006"),
        ("bedrock", "global.anthropic.claude-sonnet-5-5", "/anthropic/v1/messages", "0.006"),
        ("bedrock", "eu.anthropic.claude-sonnet-5-5", "/anthropic/v1/messages", "0.0066"),
        ("bedrock-mantle", "anthropic.claude-sonnet-5-5", "/anthropic/v1/messages", "0.0066"),
        ("foundry", "claude-sonnet-5-5", "/anthropic/v1/messages", "0.006"),
        ("vertex", "claude-sonnet-5-5", vertex, "0.0066"),
    ] {
        let (platform, project) = (Platform::new(name), stock_project(""));
        let live = platform.run(&project, &format!("{DIRECT} --model {model}")).exits(0).json();
        let first = platform.seen.lock().unwrap()[0].clone();
        assert_eq!(json!([first["path"], live["totals"]["cost_usd"]]), json!([path, cost]), "{model} on {name}");
        let headers = first["headers"].to_string();
        assert!(headers.contains(TOKEN) && !headers.contains(KEY), "{headers}");
        let replayed = project.run(&format!("run scenarios --json --arm direct --model {model}")).exits(0).json();
        assert_eq!(replayed["totals"], live["totals"]);
    }
}

#[test]
fn a_hosted_arm_is_refused_before_anything_is_spent() {
    for name in ["bedrock", "vertex"] {
        let platform = Platform::new(name);
        platform.run(&stock_project(""), "run scenarios --live").exits(2).snapshot();
        assert!(platform.api.requests().is_empty());
    }
    stock_project("").run("run scenarios --simulate --model us.anthropic.claude-sonnet-5-5").exits(2).snapshot();
}

#[test]
fn a_platform_that_is_half_set_up_names_what_it_lacks() {
    let project = stock_project("");
    let run = |variables: &[(&str, &str)]| Outcome::of(project.command(DIRECT).envs(variables.iter().copied()));
    run(&[("CALLCOST_PLATFORM", "vertexai")]).exits(2).snapshot();
    run(&[("CALLCOST_PLATFORM", "bedrock"), ("AWS_REGION", "us-east-1")]).exits(2).snapshot();
    run(&[("CALLCOST_PLATFORM", "foundry"), ("ANTHROPIC_FOUNDRY_RESOURCE", "a/b")]).exits(2).snapshot();
}

#[test]
#[ignore = "needs Python with anthropic"]
fn the_url_headers_and_body_are_those_of_the_official_sdk() {
    for name in ["aws", "bedrock-mantle", "foundry", "vertex"] {
        let platform = Platform::new(name);
        platform.run(&stock_project(""), DIRECT).exits(0);
        let ours = platform.seen.lock().unwrap()[0].clone();
        let mut arguments = ours["body"].clone();
        arguments["model"] = "claude-sonnet-5-5".into();
        arguments.as_object_mut().unwrap().shift_remove("anthropic_version");
        let mut sdk = Command::new("python3");
        sdk.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        sdk.arg(root().join("tests/sdk/platforms.py")).arg(arguments.to_string());
        Outcome::of(platform.set_up(&mut sdk)).exits(0);
        let seen = platform.seen.lock().unwrap();
        assert_eq!((seen.len(), &seen[2]), (3, &ours), "{name}");
    }
}
