//! The `tracing` events of growth and training.

use constructive::{Options, grow};
use faer::Mat;
use ml_train::{Data, stream};
use rand::RngExt;
use tracing::Level;

#[test]
fn growth_logs_each_decision_and_training_run() {
    let rng = &mut stream(0, 0);
    let x: Mat<f64> = Mat::from_fn(200, 1, |_, _| rng.random_range(-1.7..1.7));
    let y = Mat::from_fn(200, 1, |row, _| (2.0 * x[(row, 0)]).tanh() + rng.random_range(-0.1..0.1));
    let data = Data::regular(x.as_ref(), y.as_ref()).unwrap();

    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(Level::TRACE)
        .without_time()
        .with_writer(file.reopen().unwrap())
        .finish();
    let growth =
        tracing::subscriber::with_default(subscriber, || grow(&data, &Options::default())).unwrap();

    // Fractional digits depend on the SIMD level.
    let log = std::fs::read_to_string(file.path()).unwrap();
    let truncate_fractions = |line: &str| {
        let words = line.split(' ').map(|word| word.split('.').next().unwrap());
        Vec::from_iter(words).join(" ")
    };
    let decisions = log.lines().filter(|line| line.starts_with("DEBUG")).map(truncate_fractions);
    insta::assert_snapshot!(Vec::from_iter(decisions).join("\n"), @r#"
    DEBUG constructive::growth: stopping rule unit_count=0 criterion="rejected_units" statistic=0 threshold=2 outcome="continue"
    DEBUG constructive::growth: growth step unit_count=1 statistic=274 threshold=-11 outcome="accepted"
    DEBUG constructive::growth: stopping rule unit_count=1 criterion="rejected_units" statistic=0 threshold=2 outcome="continue"
    DEBUG constructive::growth: growth step unit_count=2 statistic=272 threshold=275 outcome="rejected"
    DEBUG constructive::growth: stopping rule unit_count=2 criterion="rejected_units" statistic=1 threshold=2 outcome="continue"
    DEBUG constructive::growth: growth step unit_count=3 statistic=272 threshold=275 outcome="rejected"
    DEBUG constructive::growth: stopping rule unit_count=3 criterion="rejected_units" statistic=2 threshold=2 outcome="stop"
    DEBUG constructive::growth: noise family change family=Ar(0) statistic=0 threshold=4 outcome="accepted"
    "#);

    let expected = format!(
        "TRACE ml_train::fitted: training finished optimizer=LevenbergMarquardt iterations={} termination_reason={:?}",
        growth.fit.iteration_count, growth.fit.stop
    );
    assert!(log.lines().last().unwrap().starts_with(&expected), "{log}");
}
