//! Where each provider's requests go and what they carry. Only the environment, or a library user, can set either.

use std::time::Duration;

use crate::api::http::is_loopback;
use crate::api::providers::{Abilities, Host, Provider};
use crate::util::problem::{Problem, Result};
use crate::util::words::listed;

/// A base URL and its credentials, for each provider. A provider's key goes only to that provider's URL.
#[derive(Clone)]
pub struct Endpoint {
    /// A provider that cannot be reached has the reason in place of its host.
    pub(super) hosts: Vec<(Provider, Result<Host>)>,
    pub(super) demands: Vec<Demand>,
    /// How long a response may stay silent before it is given up.
    pub stall: Duration,
}

/// What one arm of a run asks of its provider.
#[derive(Clone)]
pub struct Demand {
    pub arm: String,
    pub model: String,
    pub abilities: Abilities,
    pub runs_code: bool,
}

impl Endpoint {
    /// Reads `ANTHROPIC_API_KEY`, `OPENAI_API_KEY` and the other variables in docs/providers.md.
    /// It fails if no provider can be reached.
    pub fn from_env() -> Result<Self> {
        let endpoint = Self::from_env_unchecked();
        if endpoint.hosts.iter().all(|(_, host)| host.is_err()) {
            endpoint.host_of(Provider::default())?;
        }
        Ok(endpoint)
    }

    /// The same, leaving what is missing to be reported once a run needs it.
    pub(crate) fn from_env_unchecked() -> Self {
        Self::of(Provider::ALL.map(|provider| (provider, provider.host_from_env())).into())
    }

    /// Anthropic's API at this base URL, with this API key.
    pub fn new(base: &str, key: &str) -> Result<Self> {
        Self::of(Vec::new()).with(Provider::Anthropic, base, key)
    }

    /// Adds or replaces one provider's base URL and API key.
    pub fn with(mut self, provider: Provider, base: &str, key: &str) -> Result<Self> {
        self.hosts.retain(|(known, _)| *known != provider);
        self.hosts.push((provider, Ok(provider.host(base, Some(key))?)));
        Ok(self)
    }

    /// A server of callcost's own, which answers for every model in the Messages API's form.
    pub(super) fn keyless(base: &str) -> Result<Self> {
        Ok(Self::of(vec![(Provider::Anthropic, Ok(Provider::Anthropic.host(base, None)?))]))
    }

    fn of(hosts: Vec<(Provider, Result<Host>)>) -> Self {
        Self { hosts, demands: Vec::new(), stall: Duration::from_secs(300) }
    }

    fn host_of(&self, provider: Provider) -> Result<&Host> {
        match self.hosts.iter().find(|(known, _)| *known == provider) {
            Some((_, host)) => host.as_ref().map_err(Problem::clone),
            None => Err(Problem::new(format!("the endpoint has no key for {provider:?}")).help("add one with `with`")),
        }
    }

    /// The part of it that these arms need. It refuses an arm that has no key, or that its platform cannot serve.
    pub(crate) fn serving(&self, demands: Vec<Demand>) -> Result<Self> {
        for demand in &demands {
            if let Some(platform) = self.host_of(demand.abilities.provider)?.lacks_code_execution
                && demand.runs_code
            {
                let message = format!("{platform} has no hosted code execution, so arm `{}` cannot run", demand.arm);
                return Err(Problem::new(message)
                    .help("use `mode: self-hosted`, which runs scripts on this machine, in place of a hosted mode"));
            }
        }
        let mut hosts = self.hosts.clone();
        hosts.retain(|(provider, _)| demands.iter().any(|demand| demand.abilities.provider == *provider));
        Ok(Self { hosts, demands, stall: self.stall })
    }

    fn reachable(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter_map(|(_, host)| host.as_ref().ok())
    }

    /// Whether all of it is on this machine.
    pub fn is_local(&self) -> bool {
        self.reachable().all(|host| is_loopback(&host.base))
    }

    /// The first host that money would be spent at.
    pub fn host(&self) -> &str {
        self.reachable().next().map_or("", Host::name)
    }

    /// Every such host, for a sentence.
    pub(crate) fn host_names(&self) -> String {
        let mut names: Vec<&str> = self.reachable().map(Host::name).collect();
        names.dedup();
        listed(names)
    }
}
