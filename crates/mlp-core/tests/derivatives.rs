//! Compares every SIMD level with a scalar reference network and its finite differences.

use faer::{Mat, MatRef};
use mlp_core::{
    Architecture, BLOCK_ROWS, Block, Error, Network, ParameterGroup, detect_simd_levels,
};
use proptest::prelude::{ProptestConfig, Strategy, any, prop, proptest};
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn predict_reference(architecture: &Architecture, weights: &[f64], x: MatRef<'_, f64>) -> Mat<f64> {
    let mut outputs = Mat::zeros(x.nrows(), architecture.output_count());
    for (row, x) in x.row_iter().enumerate() {
        let mut weights = weights.iter();
        let mut sum_next_unit = |inputs: &[f64]| {
            inputs.iter().chain([&1.0]).map(|input| input * weights.next().unwrap()).sum::<f64>()
        };
        let mut activations: Vec<f64> = x.iter().copied().collect();
        for &size in architecture.hidden_sizes() {
            activations = (0..size).map(|_| sum_next_unit(&activations).tanh()).collect();
        }
        activations.truncate(architecture.unit_count());
        activations.extend(x.iter().filter(|_| architecture.has_linear_term()));
        outputs.row_mut(row).iter_mut().for_each(|output| *output = sum_next_unit(&activations));
    }
    outputs
}

fn arbitrary_architecture() -> impl Strategy<Value = Architecture> {
    (0..6usize, prop::collection::vec(1..10usize, 0..3), 1..4usize, any::<bool>()).prop_map(
        |(input_count, hidden_sizes, output_count, has_linear_term)| {
            let architecture =
                Architecture::perceptron(input_count, &hidden_sizes, output_count).unwrap();
            if has_linear_term { architecture.with_linear_term() } else { architecture }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn outputs_and_derivatives_match_reference_on_all_simd_levels(
        architecture in arbitrary_architecture(),
        row_count in 1..=BLOCK_ROWS,
        seed in any::<u64>(),
    ) {
        check_against_reference(&architecture, row_count, seed);
    }
}

fn check_against_reference(architecture: &Architecture, row_count: usize, seed: u64) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let (input_count, output_count) = (architecture.input_count(), architecture.output_count());
    let mut draw_matrix =
        |nrows, ncols| Mat::from_fn(nrows, ncols, |_, _| rng.random_range(-1.5..1.5));
    let x = draw_matrix(row_count, input_count);
    let sensitivities = draw_matrix(row_count, output_count);
    let weights = draw_matrix(architecture.weight_count(), 1);
    let weights = weights.col_as_slice(0);
    let perturb_weight = |index: usize, shift: f64| {
        let mut weights = weights.to_vec();
        weights[index] += shift;
        predict_reference(architecture, &weights, x.as_ref())
    };
    let perturb_input = |index: usize, shift: f64| {
        let x =
            Mat::from_fn(row_count, input_count, |i, j| x[(i, j)] + shift * f64::from(j == index));
        predict_reference(architecture, weights, x.as_ref())
    };
    for level in detect_simd_levels() {
        let mut block = Block::new(architecture).with_arch(level);
        // NaN from an earlier batch must not affect the next one.
        block.forward(weights, Mat::full(BLOCK_ROWS, input_count, f64::NAN).as_ref());
        block.forward(weights, x.as_ref());
        let error = (block.outputs() - perturb_weight(0, 0.0)).norm_max();
        assert!(error < 1e-13, "{level:?}: output error {error}");

        let mut jacobian = Mat::zeros(row_count, weights.len() * output_count);
        let mut input_jacobian = Mat::zeros(row_count, input_count * output_count);
        let mut gradient = vec![0.0; weights.len()];
        block.write_jacobian(weights, jacobian.as_mut());
        block.write_input_jacobian(weights, input_jacobian.as_mut());
        block.add_gradient(weights, sensitivities.as_ref(), &mut gradient);
        for (index, actual) in gradient.iter().enumerate() {
            let difference = (perturb_weight(index, 1e-6) - perturb_weight(index, -1e-6)) / 2e-6;
            let error =
                (jacobian.subcols(index * output_count, output_count) - &difference).norm_max();
            assert!(error < 1e-7, "{level:?}, weight {index}: Jacobian error {error}");
            let expected: f64 = (0..output_count)
                .map(|j| difference.col(j).transpose() * sensitivities.col(j))
                .sum();
            assert!(
                (actual - expected).abs() < 1e-6,
                "{level:?}: expected {expected}, got {actual}"
            );
        }
        for index in 0..input_count {
            let difference = (perturb_input(index, 1e-6) - perturb_input(index, -1e-6)) / 2e-6;
            let error = (input_jacobian.subcols(index * output_count, output_count) - difference)
                .norm_max();
            assert!(error < 1e-7, "{level:?}, input {index}: Jacobian error {error}");
        }
    }
}

#[test]
fn tanh_matches_std() {
    let architecture = Architecture::perceptron(1, &[1], 1).unwrap();
    let grid = (-25_000..25_000).map(|step| f64::from(step) * 1e-3);
    let points: Vec<f64> = grid.chain([1e-300, -1e-9, 1e300, f64::NEG_INFINITY]).collect();
    for level in detect_simd_levels() {
        let mut block = Block::new(&architecture).with_arch(level);
        for points in points.chunks(BLOCK_ROWS) {
            block.forward(
                &[1.0, 0.0, 1.0, 0.0],
                MatRef::from_column_major_slice(points, points.len(), 1),
            );
            for (x, actual) in points.iter().zip(block.hidden_activations().col(0).iter()) {
                assert!(
                    (actual - x.tanh()).abs() <= (4e-15 * x.abs()).min(1e-15),
                    "{level:?} at {x}: {actual}"
                );
            }
        }
    }
}

#[test]
fn with_unit_adds_one_tanh_term() {
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let x: Mat<f64> = Mat::from_fn(500, 2, |_, _| rng.random_range(-1.0..1.0));
    for unit_count in [0, 2] {
        let architecture =
            Architecture::perceptron(2, &[unit_count], 2).unwrap().with_linear_term();
        let network = Network::random(architecture, rng);
        let extended = network.with_unit(&[1.0, -2.0, 0.5], &[3.0, 4.0]).unwrap();
        let term = Mat::from_fn(500, 2, |i, j| {
            (3 + j) as f64 * (x[(i, 0)] - 2.0 * x[(i, 1)] + 0.5).tanh()
        });
        let error = (extended.predict(x.as_ref()) - network.predict(x.as_ref()) - term).norm_max();
        assert!(error < 1e-13, "{unit_count} units: error {error}");
        let architecture = extended.architecture();
        assert_eq!(
            architecture.parameter_groups()[architecture.intercept_index(0)],
            ParameterGroup::Intercept
        );
    }
}

#[test]
fn with_unit_rejects_invalid_arguments() {
    let deep = Network::zeros(Architecture::perceptron(1, &[1, 1], 1).unwrap());
    assert_eq!(
        deep.with_unit(&[0.0; 2], &[0.0]),
        Err(Error::TooManyLayers { hidden_layer_count: 2 })
    );
    let shallow = Network::zeros(Architecture::perceptron(1, &[1], 1).unwrap());
    insta::assert_snapshot!(shallow.with_unit(&[0.0], &[0.0]).unwrap_err(), @"incoming.len() must be 2, got 1");
    insta::assert_snapshot!(shallow.with_unit(&[0.0; 2], &[0.0; 2]).unwrap_err(), @"outgoing.len() must be 1, got 2");
}
