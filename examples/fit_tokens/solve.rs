//! Robust least squares on relative errors, with weights that stay at zero or more.

/// One observation: `actual` should be `known` plus each count times its weight.
#[derive(Clone)]
pub struct Row {
    pub counts: Vec<(usize, f64)>,
    pub known: f64,
    pub actual: f64,
}

impl Row {
    pub fn new(counts: &[usize], known: f64, actual: u64) -> Self {
        let present = counts.iter().enumerate().filter(|(_, count)| **count > 0);
        Self { counts: present.map(|(index, count)| (index, *count as f64)).collect(), known, actual: actual as f64 }
    }

    /// The signed error of the rounded estimate, as a share of the actual count.
    pub fn error(&self, weights: &[f64]) -> f64 {
        let counted: f64 = self.counts.iter().map(|(index, count)| count * weights[*index]).sum();
        (self.known + counted).round() / self.actual - 1.0
    }
}

pub struct Solver {
    /// What moving a weight by 1 from its prior costs, against the square of one row's error.
    pub stiffness: f64,
    /// Errors beyond this count by their size and not its square (Huber's loss).
    pub outlier: f64,
}

impl Solver {
    /// The best weights. One that no row bears on keeps its prior.
    pub fn fit(&self, rows: &[&Row], prior: &[f64]) -> Vec<f64> {
        const REWEIGHTINGS: usize = 12;
        const SWEEPS: usize = 300;
        let mut weights = prior.to_vec();
        for _ in 0..REWEIGHTINGS {
            let (gram, target) = self.normal_equations(rows, prior, &weights);
            // Coordinate descent: each step is the best value of one weight, given the others.
            for index in (0..prior.len()).cycle().take(SWEEPS * prior.len()) {
                let fitted: f64 = gram[index].iter().zip(&weights).map(|(cell, weight)| cell * weight).sum();
                weights[index] = (weights[index] + (target[index] - fitted) / gram[index][index]).max(0.0);
            }
        }
        weights
    }

    fn normal_equations(&self, rows: &[&Row], prior: &[f64], weights: &[f64]) -> (Vec<Vec<f64>>, Vec<f64>) {
        let mut gram = vec![vec![0.0; prior.len()]; prior.len()];
        let mut target: Vec<f64> = prior.iter().map(|weight| weight * self.stiffness).collect();
        for (index, line) in gram.iter_mut().enumerate() {
            line[index] = self.stiffness;
        }
        for row in rows {
            let trust = (self.outlier / row.error(weights).abs()).min(1.0) / row.actual.powi(2);
            for &(index, count) in &row.counts {
                target[index] += trust * count * (row.actual - row.known);
                for &(other, times) in &row.counts {
                    gram[index][other] += trust * count * times;
                }
            }
        }
        (gram, target)
    }
}
