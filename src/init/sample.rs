//! Draws a few conversations that stand for a log, in memory that does not grow with it.

use std::collections::BinaryHeap;

type Rank = (u64, u64);

/// A task is chosen from about this many conversations of its size.
const POOL_PER_TASK: usize = 20;

/// A uniform sample of all that is offered, from which the tasks are then chosen.
pub struct Pool<T> {
    items: Vec<T>,
    wanted: usize,
    random: fastrand::Rng,
    pub offered: usize,
}

impl<T> Pool<T> {
    pub fn new(wanted: usize, seed: u64) -> Self {
        Self { items: Vec::new(), wanted, random: fastrand::Rng::with_seed(seed), offered: 0 }
    }

    pub fn offer(&mut self, item: T) {
        self.offered += 1;
        if self.items.len() < self.wanted * POOL_PER_TASK {
            self.items.push(item);
        } else if let Some(slot) = self.items.get_mut(self.random.u64(..self.offered as u64) as usize) {
            *slot = item;
        }
    }

    /// The chosen items, each with the number of offered ones that it stands for. `rank` gives a kind and a size.
    ///
    /// Sizes are skewed, so a plain draw would often miss the few that make the bill. Instead the band
    /// that one item would stand for worst is cut in two, again and again, and each gives its most typical.
    pub fn draw(self, rank: impl Fn(&T) -> Rank) -> Vec<(T, f64)> {
        if self.items.len() <= self.wanted {
            return self.items.into_iter().map(|item| (item, 1.0)).collect();
        }
        let stands_for = self.offered as f64 / self.items.len() as f64;
        let mut ranked: Vec<(Rank, Option<T>)> = self.items.into_iter().map(|item| (rank(&item), Some(item))).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let (ranks, mut items): (Vec<Rank>, Vec<_>) = ranked.into_iter().unzip();

        let band = |start: usize, length: usize| (spread(&ranks[start..][..length]), length, start);
        let mut bands = BinaryHeap::from([band(0, ranks.len())]);
        for _ in 1..self.wanted {
            let (_, length, start) = bands.pop().expect("a cut leaves more bands than it takes");
            let cut = cut(&ranks[start..][..length]);
            bands.extend([band(start, cut), band(start + cut, length - cut)]);
        }
        let typical = |(_, length, start): (u128, usize, usize)| {
            let mean = mean(&ranks[start..][..length]);
            let nearest = (start..start + length).min_by_key(|index| ranks[*index].1.abs_diff(mean))?;
            Some((items[nearest].take()?, length as f64 * stands_for))
        };
        bands.into_sorted_vec().into_iter().rev().filter_map(typical).collect()
    }
}

/// Adjusts the weights of some drawn items, each beside its size, so that they add up to the number of all the items,
/// and the weighted sizes to their total. A small error in the total is left, and so is one that would take a weight away.
pub fn calibrate(drawn: &mut [(f64, &mut f64)], count: f64, total: f64) {
    let weight: f64 = drawn.iter().map(|(_, weight)| **weight).sum();
    let mean_of =
        |value: &dyn Fn(f64) -> f64| drawn.iter().map(|(size, its)| value(*size) * **its).sum::<f64>() / weight;
    let mean = mean_of(&|size| size);
    let slope = (total / count - mean) / mean_of(&|size| (size - mean).powi(2));
    let tilt = |size: f64| 1.0 + slope * (size - mean);
    let is_tilted = (total / count - mean).abs() > 0.01 * mean && drawn.iter().all(|(size, _)| tilt(*size) > 0.1);
    for (size, its) in drawn {
        **its *= count / weight * if is_tilted { tilt(*size) } else { 1.0 };
    }
}

fn mean(band: &[Rank]) -> u64 {
    (band.iter().map(|(_, size)| u128::from(*size)).sum::<u128>() / band.len() as u128) as u64
}

fn is_mixed(band: &[Rank]) -> bool {
    band[0].0 != band[band.len() - 1].0
}

/// The squared error of letting one item stand for a band. It stands for none of another kind.
fn spread(band: &[Rank]) -> u128 {
    let centre = if is_mixed(band) { 0 } else { mean(band) };
    band.iter().map(|(_, size)| u128::from(size.abs_diff(centre)).pow(2)).fold(0, u128::saturating_add)
}

/// Where to cut a band of two or more: between kinds, else at the mean size, else in the middle.
fn cut(band: &[Rank]) -> usize {
    let (middle, mean) = (band.len() / 2, mean(band));
    let places = match is_mixed(band) {
        true => [
            band.partition_point(|rank| rank.0 < band[middle].0),
            band.partition_point(|rank| rank.0 <= band[middle].0),
        ],
        false => [band.partition_point(|rank| rank.1 <= mean), middle],
    };
    places.into_iter().find(|place| (1..band.len()).contains(place)).unwrap_or(middle)
}

#[cfg(test)]
mod tests {
    use super::{Pool, calibrate};

    #[test]
    fn weights_add_up_to_the_log_and_keep_a_skewed_total() {
        let sizes = (0..400u64).map(|index| if index % 50 == 0 { 100_000 } else { 1000 + index });
        let mut pool = Pool::new(20, 1);
        for size in sizes.clone() {
            pool.offer(size);
        }
        let drawn = pool.draw(|size| (0, *size));
        assert_eq!(drawn.len(), 20);
        assert_eq!(drawn.iter().map(|(_, weight)| weight).sum::<f64>(), 400.0);
        let estimate: f64 = drawn.iter().map(|(size, weight)| *size as f64 * weight).sum();
        assert!((estimate / sizes.sum::<u64>() as f64 - 1.0).abs() < 0.1, "{estimate}");
    }

    #[test]
    fn calibrated_weights_give_the_count_and_the_total() {
        let [mut small, mut large] = [4.0, 1.0];
        calibrate(&mut [(1.0, &mut small), (11.0, &mut large)], 10.0, 40.0);
        assert!((small - 7.0).abs() < 1e-9 && (large - 3.0).abs() < 1e-9, "{small} {large}");
    }
}
