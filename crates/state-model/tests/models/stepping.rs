use insta::assert_snapshot;
use rand::RngExt;
use state_model::faer::Mat;
use state_model::ml_train::stream;
use state_model::{DelayedInput, Error, Form, Parameters, StateModel};
use std::assert_matches;

const TAPS: [DelayedInput; 2] = [
    DelayedInput { input: 1, dead_time: 0, autocorrelation: 0.3 },
    DelayedInput { input: 0, dead_time: 2, autocorrelation: 0.9 },
];
const TANH: Form = Form::Tanh { state_count: 2, unit_count: 3 };

fn make_parameters(form: Form) -> Parameters {
    let weight_count = if form == TANH { 3 * 5 + 3 * 8 + 2 * 3 } else { 19 * 48 + 19 + 16 };
    let mut rng = stream(4, 0);
    let weights = (0..weight_count).map(|_| rng.random_range(-0.4..0.4)).collect();
    Parameters { input_count: 2, taps: TAPS.into(), form, weights, bounds: Vec::new() }
}

fn make_inputs(row_count: usize) -> Mat<f64> {
    let mut rng = stream(5, 0);
    Mat::from_fn(row_count, 2, |_, _| rng.random_range(-2.0..2.0))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Compares a model of `form` with `step_reference(is_first_row, [taps, 1])` at each row.
fn assert_matches_reference(form: Form, mut step_reference: impl FnMut(bool, [f64; 3]) -> f64) {
    let (model, x) = (StateModel::new(make_parameters(form)).unwrap(), make_inputs(30));
    let outputs = model.simulate(&mut model.start(), x.as_ref(), &[1.0; 30]);
    for (row, actual) in outputs.into_iter().enumerate() {
        let expected = step_reference(row == 0, [x[(row, 1)], x[(row.saturating_sub(2), 0)], 1.0]);
        assert!((actual - expected).abs() < 1e-13, "row {row}: expected {expected}, got {actual}");
    }
}

#[test]
fn tanh_form_matches_documented_equations() {
    let weights = make_parameters(TANH).weights;
    let (u, f, k) = (&weights[..15], &weights[15..39], &weights[39..]);
    let mut states = Vec::new();
    assert_matches_reference(TANH, |is_first_row, taps| {
        if is_first_row {
            states = k.chunks(3).map(|row| dot(row, &taps)).collect();
        }
        let z = [&states[..], &taps].concat();
        let terms = [z.clone(), u.chunks(5).map(|unit| dot(unit, &z).tanh()).collect()].concat();
        states = f.chunks(8).map(|equation| dot(equation, &terms)).collect();
        states.pop().unwrap()
    });
}

#[test]
fn gru_matches_documented_equations() {
    let weights = make_parameters(Form::Gru).weights;
    let (w, v, readout) = (&weights[..768], &weights[768..912], &weights[912..931]);
    let mut states = weights[931..].to_vec();
    let dot_column = |matrix: &[f64], sources: &[f64], column: usize| -> f64 {
        sources.iter().zip(matrix.chunks(48)).map(|(source, row)| source * row[column]).sum()
    };
    assert_matches_reference(Form::Gru, |is_first_row, taps| {
        for _ in 0..if is_first_row { 5 } else { 1 } {
            let compute_gate =
                |i| 1.0 / (1.0 + (-dot_column(w, &states, i) - dot_column(v, &taps, i)).exp());
            let update_state = |i: usize| {
                let candidate = compute_gate(16 + i) * dot_column(w, &states, 32 + i)
                    + dot_column(v, &taps, 32 + i);
                states[i] + compute_gate(i) * (candidate.tanh() - states[i])
            };
            states = (0..16).map(update_state).collect();
        }
        dot(readout, &[&states[..], &taps].concat())
    });
}

#[test]
fn resuming_from_serialized_state_matches_batch_simulation() {
    let x = make_inputs(60);
    let time_deltas: Vec<f64> =
        (0..60).map(|row| [1.0, 0.3, 4.4, 1.0, 0.0, 900.0, 1.2][row % 7]).collect();
    for form in [TANH, Form::Gru] {
        let model = StateModel::new(make_parameters(form)).unwrap();
        let mut json = serde_json::to_string(&model.start()).unwrap();
        let outputs = model.simulate(&mut model.start(), x.as_ref(), &time_deltas);
        for (row, expected) in outputs.into_iter().enumerate() {
            let mut state = serde_json::from_str(&json).unwrap();
            let actual = model.step(&mut state, &[x[(row, 0)], x[(row, 1)]], time_deltas[row]);
            assert_eq!(actual, expected, "row {row} of {form:?}");
            json = serde_json::to_string(&state).unwrap();
        }
    }
}

#[test]
fn steady_state_matches_long_simulation() {
    for form in [TANH, Form::Gru] {
        let bounds = vec![(-0.2, 0.9); form.state_count() + 2];
        for parameters in [make_parameters(form), Parameters { bounds, ..make_parameters(form) }] {
            let model = StateModel::new(parameters).unwrap();
            for x in [[0.0, 0.0], [1.5, -2.0], [-3.0, 0.5]] {
                let mut state = model.start();
                let expected = (0..500).map(|_| model.step(&mut state, &x, 1.0)).last().unwrap();
                let actual = model.settled(&x);
                assert!(
                    (actual - expected).abs() < 1e-6,
                    "{form:?} at {x:?}: expected {expected}, got {actual}"
                );
            }
        }
    }
}

#[test]
fn new_rejects_invalid_parameters() {
    let get_error = |corrupt: fn(&mut Parameters)| {
        let mut parameters = make_parameters(TANH);
        corrupt(&mut parameters);
        StateModel::new(parameters).unwrap_err()
    };
    assert_matches!(
        get_error(|p| p.weights[15] = 1.3),
        Error::Unstable { spectral_radius: 1.0.., .. }
    );
    assert_snapshot!(get_error(|p| p.weights[0] = f64::NAN), @"weights[0] must be finite, got NaN");
    assert_snapshot!(get_error(|p| p.input_count = 1), @"tap.input must be in 0..=0, got 1");
    assert_snapshot!(get_error(|p| p.weights.truncate(9)), @"weights.len() must be 45, got 9");
    assert_snapshot!(get_error(|p| p.bounds.push((0.0, 1.0))), @"bounds.len() must be 4, got 1");
    assert_snapshot!(
        get_error(|p| p.bounds.push((1.0, 0.0))),
        @"bounds[0] must be a finite interval, got (1, 0)"
    );
}
