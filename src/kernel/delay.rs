use std::sync::Arc;

use rand::{Rng, RngExt};
use rand_distr::{Exp1, StandardNormal};

use super::Time;

/// The 99th and 99.99th percentiles of the standard normal distribution.
const Z_99: f64 = 2.326_347_874_040_841;
const Z_99_99: f64 = 3.719_016_485_455_709;

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// Between the delay's `min` and `max`. A fixed delay is the case where they are equal.
    Uniform,
    Exponential {
        mean: Time,
    },
    LogNormal {
        median: Time,
        sigma: f64,
    },
    /// Sorted.
    Measured(Arc<[Time]>),
}

impl Shape {
    pub fn log_normal(p50: Time, p99: Time) -> Self {
        Self::LogNormal { median: p50, sigma: libm::log(p99.0 as f64 / p50.0 as f64) / Z_99 }
    }
}

/// A time that is drawn anew at each use. The simulator samples it; the checker tries its range.
#[derive(Clone, Debug, PartialEq)]
pub struct Delay {
    shape: Shape,
    min: Time,
    max: Time,
}

impl Delay {
    pub const ZERO: Self = Self::fixed(Time::ZERO);

    pub const fn fixed(time: Time) -> Self {
        Self::uniform(time, time)
    }

    pub const fn uniform(min: Time, max: Time) -> Self {
        Self { shape: Shape::Uniform, min, max }
    }

    /// Draws outside `min` and `max` are moved to the nearer one.
    pub fn clamped(shape: Shape, min: Option<Time>, max: Option<Time>) -> Self {
        let (min, max) = (min.unwrap_or(Time::ZERO), max.unwrap_or(Time::LONGEST));
        match &shape {
            Shape::Measured(samples) => {
                let reached = samples.iter().map(|&sample| sample.clamp(min, max));
                let (least, most) = (reached.clone().min(), reached.max());
                Self { min: least.unwrap_or(min), max: most.unwrap_or(min), shape }
            }
            _ => Self { shape, min, max },
        }
    }

    #[inline]
    pub fn as_fixed(&self) -> Option<Time> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_endless(&self) -> bool {
        self.max == Time::LONGEST && self.shape != Shape::Uniform
    }

    /// The least and greatest value, with an endless tail cut at its 99.99th percentile.
    pub fn range(&self) -> (Time, Time) {
        let tail = match self.shape {
            Shape::Exponential { mean } if self.is_endless() => {
                Time::from_seconds(mean.as_seconds() * libm::log(10_000.0))
            }
            Shape::LogNormal { median, sigma } if self.is_endless() => {
                Time::from_seconds(median.as_seconds() * libm::exp(sigma * Z_99_99))
            }
            _ => self.max,
        };
        (self.min, tail.max(self.min))
    }

    /// A value that surprises nobody: the mean, the median or the middle.
    pub fn typical(&self) -> Time {
        let typical = match &self.shape {
            Shape::Uniform => Time(self.min.0.midpoint(self.max.0)),
            Shape::Exponential { mean } => *mean,
            Shape::LogNormal { median, .. } => *median,
            Shape::Measured(samples) => samples[samples.len() / 2],
        };
        typical.clamp(self.min, self.max)
    }

    /// Each of them as it would be drawn, if it is made of measured times.
    pub fn samples(&self) -> Option<impl Iterator<Item = Time>> {
        if let Shape::Measured(samples) = &self.shape {
            Some(samples.iter().map(|&sample| self.nearest(sample)))
        } else {
            None
        }
    }

    /// The value that it can take which is nearest to `time`.
    pub fn nearest(&self, time: Time) -> Time {
        time.clamp(self.min, self.max)
    }

    /// The delay multiplied by `factor` and held to `ceiling`, for exponential back-off.
    pub fn scaled(&self, factor: u64, ceiling: Time) -> Self {
        let scale = |time: Time| time.times(factor).min(ceiling);
        let shape = match &self.shape {
            Shape::Uniform => Shape::Uniform,
            Shape::Exponential { mean } => Shape::Exponential { mean: mean.times(factor) },
            &Shape::LogNormal { median, sigma } => {
                Shape::LogNormal { median: median.times(factor), sigma }
            }
            Shape::Measured(samples) => {
                Shape::Measured(samples.iter().map(|&sample| scale(sample)).collect())
            }
        };
        Self { shape, min: scale(self.min), max: scale(self.max) }
    }

    /// Nearly every draw is a hop, so that case is kept small enough to inline.
    #[inline(always)]
    pub fn sample(&self, rng: &mut impl Rng) -> Time {
        if !matches!(self.shape, Shape::Uniform) {
            return self.sample_shape(rng);
        }
        let width = u128::from(self.max.0 - self.min.0 + 1);
        Time(self.min.0 + ((u128::from(rng.next_u64()) * width) >> 64) as u64)
    }

    fn sample_shape(&self, rng: &mut impl Rng) -> Time {
        let drawn = match &self.shape {
            Shape::Uniform => self.sample(rng),
            Shape::Exponential { mean } => times(*mean, rng.sample(Exp1)),
            Shape::LogNormal { median, sigma } => {
                // libm gives the same bits on every platform; the system's exp does not.
                let factor = libm::exp(sigma * rng.sample::<f64, _>(StandardNormal));
                times(*median, factor)
            }
            Shape::Measured(samples) => samples[rng.random_range(0..samples.len() as u32) as usize],
        };
        drawn.clamp(self.min, self.max)
    }
}

/// By way of `i64`, which processors convert in one instruction.
#[inline]
fn times(time: Time, factor: f64) -> Time {
    Time((time.0 as i64 as f64 * factor) as i64 as u64)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_xoshiro::SplitMix64;

    use super::*;

    fn share_up_to(delay: &Delay, limit: Time) -> f64 {
        let mut rng = SplitMix64::seed_from_u64(1);
        (0..200_000).filter(|_| delay.sample(&mut rng) <= limit).count() as f64 / 200_000.0
    }

    #[test]
    fn a_log_normal_delay_has_the_percentiles_it_was_given() {
        let (p50, p99) = (Time::millis(40), Time::seconds(2));
        let delay = Delay::clamped(Shape::log_normal(p50, p99), None, None);
        assert!((share_up_to(&delay, p50) - 0.5).abs() < 0.005);
        assert!((share_up_to(&delay, p99) - 0.99).abs() < 0.001);
    }

    #[test]
    fn an_endless_tail_is_cut_at_one_in_ten_thousand() {
        let second = Time::seconds(1);
        for shape in
            [Shape::Exponential { mean: second }, Shape::log_normal(second, second.times(9))]
        {
            let delay = Delay::clamped(shape, None, None);
            assert!((share_up_to(&delay, delay.range().1) - 0.9999).abs() < 0.00008);
        }
    }

    #[test]
    fn a_given_maximum_is_never_cut() {
        let shape = Shape::Exponential { mean: Time::seconds(1) };
        let delay = Delay::clamped(shape, None, Some(Time::seconds(90)));
        assert_eq!(delay.range(), (Time::ZERO, Time::seconds(90)));
    }
}
