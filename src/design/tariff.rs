/// What a service costs, in US dollars.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tariff {
    /// Services of one name add their operations up, and pay the monthly charge once.
    pub name: String,
    pub per_month: f64,
    pub per_unit_hour: f64,
    pub units: u32,
    /// From how many millions a month each price per million applies, in rising order.
    pub per_million: Vec<(f64, f64)>,
    /// A message counts once for each started block of this size.
    pub block_size: u64,
}

impl Tariff {
    pub fn for_operations(&self, a_month: f64) -> f64 {
        let ends = self.per_million.iter().skip(1).map(|&(from, _)| from).chain([f64::INFINITY]);
        let bands = self.per_million.iter().zip(ends);
        bands.map(|(&(from, price), end)| ((a_month / 1e6).min(end) - from).max(0.0) * price).sum()
    }
}
