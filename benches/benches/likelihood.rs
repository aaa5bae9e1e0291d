//! Times the exact likelihood and its gradient, varying one dimension at a time.

use criterion::{BenchmarkId, Criterion, Throughput};
use hueless_benches::{Dimensions, Problem};

fn sweep_dimension(
    criterion: &mut Criterion,
    group_name: &str,
    values: &[usize],
    select_field: fn(&mut Dimensions) -> &mut usize,
) {
    let mut group = criterion.benchmark_group(group_name);
    for &value in values {
        let mut dimensions = Dimensions::default();
        *select_field(&mut dimensions) = value;
        let Problem { network, noise, mut likelihood, .. } =
            Problem::new(dimensions).expect("the dimensions are valid");
        group.throughput(Throughput::Elements(dimensions.row_count as u64));
        group.bench_function(BenchmarkId::from_parameter(value), |bencher| {
            bencher.iter(|| likelihood.evaluate(network.weights(), &noise))
        });
    }
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let row_counts = [100, 1_000, 10_000, 100_000, 1_000_000];
    sweep_dimension(criterion, "rows", &row_counts, |dimensions| &mut dimensions.row_count);
    sweep_dimension(criterion, "inputs", &[1, 8, 40], |dimensions| &mut dimensions.input_count);
    sweep_dimension(criterion, "units", &[1, 16, 64], |dimensions| &mut dimensions.unit_count);
    sweep_dimension(criterion, "outputs", &[2, 4, 8], |dimensions| &mut dimensions.output_count);
    sweep_dimension(criterion, "order", &[0, 2, 8, 24], |dimensions| &mut dimensions.ar_order);
    criterion.final_summary();
}
