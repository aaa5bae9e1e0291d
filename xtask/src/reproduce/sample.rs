//! Summary statistics of one quantity over many runs.

use statrs::statistics::{Data, OrderStatistics, Statistics};

pub struct Sample(Vec<f64>);

impl Sample {
    pub fn collect<T>(runs: impl IntoIterator<Item = T>, get_value: impl FnMut(T) -> f64) -> Self {
        Self(runs.into_iter().map(get_value).collect())
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().mean()
    }

    pub fn std_dev(&self) -> f64 {
        self.0.iter().std_dev()
    }

    /// Returns the standard error of the mean.
    pub fn standard_error(&self) -> f64 {
        self.std_dev() / (self.0.len() as f64).sqrt()
    }

    pub fn quantile(&self, probability: f64) -> f64 {
        Data::new(self.0.clone()).quantile(probability)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// Returns the fraction of the values that satisfy `predicate`.
    pub fn fraction_where(&self, predicate: impl Fn(f64) -> bool) -> f64 {
        self.0.iter().filter(|value| predicate(**value)).count() as f64 / self.0.len() as f64
    }

    /// Returns a function that maps a value to its z-score, or to zero if the sample is constant.
    pub fn make_standardizer(&self) -> impl Fn(f64) -> f64 + use<> {
        let (mean, std_dev) = (self.mean(), self.std_dev());
        move |value| if std_dev > 0.0 { (value - mean) / std_dev } else { 0.0 }
    }
}
