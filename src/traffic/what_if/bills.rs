//! From each workload's estimates to three bills: as recorded, with every workload switched, and with only those that gain.

use std::cmp::Reverse;

use rust_decimal::Decimal;

use crate::cost::billing::{Month, container_cost};
use crate::cost::catalog::PriceBook;
use crate::results::{Bills, LeftOut, Tally, WhatIf, WhatIfRow, WorkloadEstimate};
use crate::simulator::Assumptions;
use crate::util::decimal::float;
use crate::util::words::percent;

/// What scripts would add to some conversations, under one draw of the assumptions.
#[derive(Clone, Copy, Default)]
pub struct Use {
    /// With the tokens as the estimator counts them. Negative for a saving.
    pub token_usd: f64,
    pub container_minutes: f64,
}

/// What turns a workload's [`Use`] into dollars, which is known once the whole log is read.
#[derive(Clone, Copy)]
struct Rates {
    token_scale: f64,
    per_minute: f64,
}

impl Rates {
    fn bill(self, recorded_usd: Decimal, added: &Use) -> Decimal {
        let change = money(added.token_usd * self.token_scale + added.container_minutes * self.per_minute);
        recorded_usd.saturating_add(change).max(Decimal::ZERO).normalize()
    }
}

fn add(sums: &mut [Use], uses: &[Use], token_scale: f64) {
    for (sum, used) in sums.iter_mut().zip(uses) {
        sum.token_usd += used.token_usd * token_scale;
        sum.container_minutes += used.container_minutes;
    }
}

/// The 10th percentile of the draws, the typical case, which is the first of `uses`, and the 90th percentile.
fn spread(uses: &[Use], usd: impl Fn(&Use) -> f64) -> [Use; 3] {
    let (typical, mut draws) = (uses[0], uses[1..].to_vec());
    draws.sort_by(|a, b| usd(a).total_cmp(&usd(b)));
    let (low, high) = (draws[draws.len() / 10], draws[draws.len() * 9 / 10]);
    let (is_below, is_above) = (usd(&low) < usd(&typical), usd(&high) > usd(&typical));
    [if is_below { low } else { typical }, typical, if is_above { high } else { typical }]
}

fn money(usd: f64) -> Decimal {
    Decimal::try_from(usd).unwrap_or_default().round_dp(8).normalize()
}

pub struct Workload {
    listed: WorkloadEstimate,
    uses: Vec<Use>,
    /// The sum of each conversation's cost times its recorded tokens over the counted ones.
    scaled_usd: f64,
}

impl Workload {
    pub fn new(model: String, model_for_scripts: String, tools: Vec<String>, draws: usize) -> Self {
        let listed = WorkloadEstimate { model, model_for_scripts, tools, ..WorkloadEstimate::default() };
        Self { listed, uses: vec![Use::default(); draws], scaled_usd: 0.0 }
    }

    pub fn add(&mut self, recorded_usd: Decimal, tool_calls: u64, token_scale: f64, uses: &[Use]) {
        self.listed.conversations += 1;
        self.listed.tool_calls += tool_calls;
        self.listed.recorded_usd = self.listed.recorded_usd.saturating_add(recorded_usd).normalize();
        self.scaled_usd += float(recorded_usd) * token_scale;
        add(&mut self.uses, uses, 1.0);
    }

    /// One conversation's scale tells mostly of its own texts, so the workload has one for all, as its scenario does.
    fn token_scale(&self) -> f64 {
        if self.scaled_usd > 0.0 { self.scaled_usd / float(self.listed.recorded_usd) } else { 1.0 }
    }

    fn price(&mut self, rates: Rates) {
        let recorded_usd = self.listed.recorded_usd;
        let (listed, bill) = (&mut self.listed, |used: &Use| rates.bill(recorded_usd, used));
        [listed.low_usd, listed.programmatic_usd, listed.high_usd] =
            spread(&self.uses, |used| float(bill(used))).map(|used| bill(&used));
        listed.saving_usd = (recorded_usd - listed.programmatic_usd).normalize();
        let cheaper = self.uses[1..].iter().filter(|used| bill(used) < recorded_usd);
        listed.chance = cheaper.count() as f64 / (self.uses.len() - 1) as f64;
    }
}

/// A conversation that waits for its workload's rates.
pub struct Row {
    listed: WhatIfRow,
    workload: usize,
    uses: [Use; 3],
}

impl Row {
    pub fn new(listed: WhatIfRow, workload: usize, uses: &[Use]) -> Self {
        Self { listed, workload, uses: spread(uses, |used| used.token_usd) }
    }

    fn priced(self, rates: &[Rates], numbers: &[usize]) -> WhatIfRow {
        let [low, typical, high] =
            self.uses.map(|used| rates[self.workload].bill(self.listed.recorded_cost_usd, &used));
        WhatIfRow {
            workload: numbers[self.workload],
            estimated_low_usd: low.min(typical),
            estimated_typical_usd: typical,
            estimated_high_usd: high.max(typical),
            estimated_saving_usd: (self.listed.recorded_cost_usd - typical).normalize(),
            ..self.listed
        }
    }
}

/// Prices container time over the log's period.
struct ContainerRate<'a> {
    book: &'a PriceBook,
    /// How many such periods make a month, whose free hours they share. Without it, time is at list price.
    periods: Option<f64>,
}

impl ContainerRate<'_> {
    fn usd(&self, minutes: f64) -> f64 {
        match self.periods {
            Some(periods) => float(Month::new(self.book, 1, 0).container_usd(money(minutes * periods))) / periods,
            None => float(container_cost(self.book, money(minutes))),
        }
    }

    /// The change in the bill if these workloads switched: low, typical and high.
    fn change<'w>(&self, switched: impl Iterator<Item = &'w Workload>) -> [Decimal; 3] {
        let mut sums = Vec::new();
        for workload in switched {
            sums.resize(workload.uses.len(), Use::default());
            add(&mut sums, &workload.uses, workload.token_scale());
        }
        if sums.is_empty() {
            return Default::default();
        }
        let usd = |used: &Use| used.token_usd + self.usd(used.container_minutes);
        spread(&sums, usd).map(|used| money(usd(&used)))
    }
}

pub fn add_up(
    book: &PriceBook,
    tally: &Tally,
    mut workloads: Vec<Workload>,
    rows: Vec<Row>,
    left_out: Vec<LeftOut>,
) -> WhatIf {
    let containers = ContainerRate { book, periods: tally.periods_a_month() };
    let minutes: f64 = workloads.iter().map(|workload| workload.uses[0].container_minutes).sum();
    let per_minute = containers.usd(minutes.max(1.0)) / minutes.max(1.0);
    let rates: Vec<Rates> = workloads.iter().map(|it| Rates { token_scale: it.token_scale(), per_minute }).collect();
    for (workload, rates) in workloads.iter_mut().zip(&rates) {
        workload.price(*rates);
    }
    let [low, typical, high] = containers.change(workloads.iter());
    let [_, of_gaining, _] = containers.change(workloads.iter().filter(|it| it.listed.gains()));
    let bills = |times: f64| {
        let times = Decimal::try_from(times).unwrap_or_default();
        let bill = |change: Decimal| {
            let usd = tally.totals.cost_usd?.saturating_add(change).saturating_mul(times);
            Some(crate::cost::billing::round_money(usd))
        };
        let estimated = |change| bill(change).filter(|_| !workloads.is_empty());
        Bills {
            recorded_usd: bill(Decimal::ZERO),
            programmatic_usd: estimated(typical),
            low_usd: estimated(low),
            high_usd: estimated(high),
            selective_usd: estimated(of_gaining),
        }
    };
    let (total, month) = (bills(1.0), containers.periods.map(bills));
    let estimated_usd: Decimal = workloads.iter().map(|workload| workload.listed.recorded_usd).sum();

    let mut order: Vec<usize> = (0..workloads.len()).collect();
    order.sort_by_key(|index| Reverse(workloads[*index].listed.recorded_usd));
    let mut numbers = vec![0; order.len()];
    for (place, index) in order.iter().enumerate() {
        numbers[*index] = place + 1;
    }
    let workloads: Vec<WorkloadEstimate> = order.iter().map(|index| workloads[*index].listed.clone()).collect();
    let mut conversations: Vec<WhatIfRow> = rows.into_iter().map(|row| row.priced(&rates, &numbers)).collect();
    conversations.sort_by_key(|row| Reverse(row.estimated_saving_usd));
    WhatIf {
        total,
        month,
        days: tally.days(),
        estimated_share: tally
            .totals
            .cost_usd
            .and_then(|all| estimated_usd.checked_div(all))
            .map(|share| float(share.round_dp(6))),
        assumptions: assumptions(&workloads, containers.periods.is_some()),
        workloads,
        left_out,
        conversations,
    }
}

fn assumptions(workloads: &[WorkloadEstimate], is_monthly: bool) -> Vec<String> {
    if workloads.is_empty() {
        return Vec::new();
    }
    let [_, typical, high] = Assumptions::default().range("printed_share").map(percent);
    let mut assumed = vec![
        format!(
            "A script can make all of a turn's calls, and prints about {typical} of their results for the model to read, or \
             up to {high}. If the model has to read them all, nothing is saved."
        ),
        "A log does not say which tools change things, so the estimate moves every call into scripts. Keep such tools \
         direct when you switch. If they make many of the calls, you will save less."
            .to_owned(),
        "Prompts, answers and cache hits are as recorded.".to_owned(),
        if is_monthly {
            "Each conversation with a script gets a container, and nothing else uses the month's free container hours."
        } else {
            "Each conversation with a script pays for a container at list price. The log's times do not span an hour, so \
             there is no monthly figure, and the month's free container hours are not taken off."
        }
        .to_owned(),
    ];
    for WorkloadEstimate { model, model_for_scripts, .. } in
        workloads.iter().filter(|it| it.model != it.model_for_scripts)
    {
        let note = format!(
            "{model} cannot call tools from code, so its workloads also move to {model_for_scripts}, at that model's prices."
        );
        if !assumed.contains(&note) {
            assumed.push(note);
        }
    }
    assumed
}
