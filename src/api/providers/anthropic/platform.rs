//! Where Claude is served, from the environment variables that the official SDKs read.

use super::protocol::{BETA, Messages, VERSION};
use crate::api::providers::host::{Host, required, variable};
use crate::privacy::secrets::Secrets;
use crate::util::problem::{Problem, Result};

type FromEnv = fn() -> Result<Host>;

/// The values of `CALLCOST_PLATFORM`. A cloud account's credentials are never used unless it names that platform.
const PLATFORMS: [(&str, FromEnv); 6] = [
    ("anthropic", anthropic),
    ("aws", aws),
    ("bedrock", bedrock),
    ("bedrock-mantle", bedrock_mantle),
    ("foundry", foundry),
    ("vertex", vertex),
];

pub fn host_from_env() -> Result<Host> {
    let name = variable("CALLCOST_PLATFORM").unwrap_or_else(|| "anthropic".to_owned());
    let Some((_, open)) = PLATFORMS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) else {
        let problem = Problem::new(format!("CALLCOST_PLATFORM is `{name}`, which is not a platform"));
        return Err(problem.suggest(&name, PLATFORMS.map(|(known, _)| known)));
    };
    let mut host = open()?;
    for line in variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().lines().filter(|l| !l.trim().is_empty()) {
        let malformed = || Problem::new("each line of ANTHROPIC_CUSTOM_HEADERS must be `Name: value`");
        let (name, value) = line.split_once(':').ok_or_else(malformed)?;
        let (name, value) = (name.trim(), value.trim());
        host.set(name, value)?;
        // A gateway's credential can have any name, but then it looks like one.
        let is_opaque = value.len() >= 16 && value.contains(char::is_numeric) && !value.contains([' ', ',']);
        if is_opaque && !value.contains("claude") && !name.eq_ignore_ascii_case(BETA) {
            host.secrets.add(value);
        }
        if name.eq_ignore_ascii_case("anthropic-workspace-id") {
            host.first_refusal_help = None;
        }
    }
    Ok(host)
}

pub fn host(base: &str, key: Option<&str>) -> Result<Host> {
    let mut host = messages_at("ANTHROPIC_BASE_URL", base, None)?;
    if let Some(key) = key {
        host.set("x-api-key", key)?;
    }
    // Bedrock's Messages routes also work with nothing but a base URL and a key.
    if ["bedrock-runtime.", "bedrock-mantle."].iter().any(|start| host.name().starts_with(start)) {
        host.lacks_code_execution = Some("Bedrock");
    }
    Ok(host)
}

fn messages_at(setting: &str, base: &str, region: Option<String>) -> Result<Host> {
    let mut host = Host::new(setting, base, Messages::Plain { region })?;
    host.set("anthropic-version", VERSION)?;
    Ok(host)
}

/// The host that `setting` names, or else the platform's own.
fn messages_from(setting: &str, region: Option<String>, usual: impl Fn() -> Result<String>) -> Result<Host> {
    let host = messages_at(setting, &variable(setting).map_or_else(usual, Ok)?, region)?;
    Ok(Host { secrets: Secrets::from_env(), ..host })
}

fn anthropic() -> Result<Host> {
    let base = variable("ANTHROPIC_BASE_URL").unwrap_or_else(|| "https://api.anthropic.com".to_owned());
    let mut host = Host { secrets: Secrets::from_env(), ..host(&base, None)? };
    match (required("ANTHROPIC_API_KEY"), variable("ANTHROPIC_AUTH_TOKEN")) {
        (Ok(key), _) => host.set("x-api-key", &key)?,
        (Err(_), Some(token)) => host.set_bearer(&token)?,
        (Err(problem), None) => {
            return Err(problem.help(
                "set it, or get a free estimate with --simulate; for Bedrock, Vertex, Foundry or AWS, set \
                 CALLCOST_PLATFORM",
            ));
        }
    }
    // The API has no code for this error, but it meets the very first request.
    host.first_refusal_help = Some((
        400,
        "if the API asks for a workspace, your key spans several: choose one with \
         ANTHROPIC_CUSTOM_HEADERS='anthropic-workspace-id: ID'",
    ));
    Ok(host)
}

/// A variable that becomes part of a URL, and so must not be able to change its host or its path.
fn url_part(name: &str) -> Result<String> {
    let value = required(name)?;
    if !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte)) {
        return Err(Problem::new(format!("{name} must be a plain name, and it is `{value}`")));
    }
    Ok(value)
}

fn aws_region() -> Result<String> {
    let is_default = variable("AWS_REGION").is_none() && variable("AWS_DEFAULT_REGION").is_some();
    url_part(if is_default { "AWS_DEFAULT_REGION" } else { "AWS_REGION" })
}

fn aws() -> Result<Host> {
    let usual = || Ok(format!("https://aws-external-anthropic.{}.api.aws", aws_region()?));
    let mut host = messages_from("ANTHROPIC_AWS_BASE_URL", None, usual)?;
    host.set_bearer(&required("ANTHROPIC_AWS_API_KEY")?)?;
    host.set("anthropic-workspace-id", &required("ANTHROPIC_AWS_WORKSPACE_ID")?)?;
    Ok(host)
}

fn bedrock() -> Result<Host> {
    let usual = || Ok(format!("https://bedrock-runtime.{}.amazonaws.com", aws_region()?));
    let mut host = messages_from("ANTHROPIC_BEDROCK_BASE_URL", aws_region().ok(), usual)?;
    if !host.base.path().trim_end_matches('/').ends_with("/anthropic") {
        host.base = host.url("/anthropic");
    }
    // AWS documents the first header for this route, and the SDK sends this host the second.
    let key = required("AWS_BEARER_TOKEN_BEDROCK")?;
    host.set("x-api-key", &key)?;
    host.set_bearer(&key)?;
    Ok(Host { lacks_code_execution: Some("Bedrock"), ..host })
}

fn bedrock_mantle() -> Result<Host> {
    let usual = || Ok(format!("https://bedrock-mantle.{}.api.aws/anthropic", aws_region()?));
    let mut host = messages_from("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", aws_region().ok(), usual)?;
    host.set_bearer(&required("AWS_BEARER_TOKEN_BEDROCK")?)?;
    Ok(Host { lacks_code_execution: Some("Bedrock"), ..host })
}

fn foundry() -> Result<Host> {
    let usual = || Ok(format!("https://{}.services.ai.azure.com/anthropic", url_part("ANTHROPIC_FOUNDRY_RESOURCE")?));
    let mut host = messages_from("ANTHROPIC_FOUNDRY_BASE_URL", None, usual)?;
    if let Some(token) = variable("ANTHROPIC_FOUNDRY_AUTH_TOKEN") {
        host.set_bearer(&token)?;
    } else {
        let key = required("ANTHROPIC_FOUNDRY_API_KEY")?;
        host.set("x-api-key", &key)?;
        host.set("api-key", &key)?;
    }
    host.first_refusal_help = Some((
        400,
        "a deployment that is hosted on Azure has no programmatic calling; `mode: self-hosted` works there",
    ));
    Ok(host)
}

fn vertex() -> Result<Host> {
    const BASE_URL: &str = "ANTHROPIC_VERTEX_BASE_URL";
    let (project, location) = (url_part("ANTHROPIC_VERTEX_PROJECT_ID")?, url_part("CLOUD_ML_REGION")?);
    let base = variable(BASE_URL).unwrap_or_else(|| match location.as_str() {
        "global" => "https://aiplatform.googleapis.com/v1".to_owned(),
        "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com/v1"),
        _ => format!("https://{location}-aiplatform.googleapis.com/v1"),
    });
    let mut host = Host::new(BASE_URL, &base, Messages::Vertex { project, location })?;
    host.secrets = Secrets::from_env();
    let how =
        "set ANTHROPIC_VERTEX_ACCESS_TOKEN to what `gcloud auth print-access-token` prints; it lasts about an hour";
    host.set_bearer(&required("ANTHROPIC_VERTEX_ACCESS_TOKEN").map_err(|problem| problem.help(how))?)?;
    Ok(Host { lacks_code_execution: Some("Vertex"), first_refusal_help: Some((401, how)), ..host })
}
