//! Compiles and runs the exported C source.

use crate::sandbox::*;
use rand::{RngExt, SeedableRng};

/// Reads rows of a time and three inputs, and prints the first output and the status.
const DRIVER: &str = r#"
#define HUELESS_DECLARATIONS_ONLY
#include "model.c"
#include <stdio.h>
int main(void) {
    double time, x[3], y[HUELESS_OUTPUTS];
    hueless_state state;
    hueless_reset(&state);
    printf("%s|%s|%s|%d\n", hueless_input_names[0], hueless_input_names[1], hueless_level_names[1], hueless_self_test());
    while (scanf("%lf %lf %lf %lf", &time, x, x + 1, x + 2) == 4) {
        const int status = hueless_predict(&state, time, x, y);
        printf("%.17g %d\n", y[0], status);
    }
    return 0;
}
"#;
const STRICT_C_FLAGS: &str = "-std=c99 -pedantic -Wall -Wextra -Werror -O2";

#[test]
fn exported_c_matches_predict() {
    let sandbox = Sandbox::new();
    let (first, second) = ("*/??/\\n%s", "hueless_é/*");
    // The model is fitted to a subset of the rows, so some test rows are out of range.
    let text = generate_log([first, second, "mode", "level"], 600);
    let mut lines: Vec<String> = text
        .lines()
        .enumerate()
        .map(|(line, row)| {
            format!(
                "{row},{}",
                if line == 0 { "other".into() } else { (line * line % 11).to_string() }
            )
        })
        .collect();
    sandbox.write("log.csv", lines[..400].join("\n"));
    lines[450] = lines[450]
        .split(',')
        .enumerate()
        .map(|(column, cell)| if column == 1 { "nan" } else { cell })
        .collect::<Vec<_>>()
        .join(",");
    sandbox.write("all.csv", lines.join("\n"));
    let format_driver_row = |(hour, line): (usize, &String)| {
        let cells: Vec<&str> = line.split(',').collect();
        format!("{} {} {} {}\n", 1_609_459_200 + 3600 * hour, cells[1], cells[2], hour / 7 % 3)
    };
    sandbox.write(
        "rows.txt",
        lines[1..].iter().enumerate().map(format_driver_row).collect::<String>(),
    );
    sandbox.write("driver.c", DRIVER);

    for options in [
        "-y level",
        "-y level,other --cycle day,week",
        "-y level,other --method ml",
        "-y level --method ols --hidden 0",
    ] {
        sandbox
            .run(&format!("fit log.csv {options} -x {first},{second},mode --time time -o model"));
        sandbox.run("export model -o model.c");
        run_expecting_success(
            &mut sandbox
                .program_command("cc", &format!("{STRICT_C_FLAGS} driver.c model.c -lm -o driver")),
        );
        let c_output = run_expecting_success(
            sandbox
                .program_command(sandbox.path("driver"), "")
                .stdin(std::fs::File::open(sandbox.path("rows.txt")).unwrap()),
        )
        .0;
        let (table, mut c_output) = (sandbox.run("predict model all.csv"), c_output.lines());
        assert_eq!(
            (c_output.next().unwrap(), c_output.clone().count()),
            (format!("{first}|{second}|full|1").as_str(), 600)
        );
        for ((line, fit), outside) in
            c_output.zip(get_column(&table, "level_fit")).zip(get_column(&table, "outside_range"))
        {
            let (value, status) = line.split_once(' ').unwrap();
            assert_eq!(["false", "true", ""][status.parse::<usize>().unwrap()], outside);
            assert!(
                fit.is_empty()
                    || (value.parse::<f64>().unwrap() - fit.parse::<f64>().unwrap()).abs() < 1e-9,
                "{options}: C gives {value}, predict gives {fit}"
            );
        }
    }
}

#[test]
fn self_test_detects_modified_weight() {
    let sandbox = Sandbox::new();
    sandbox.run(FIT_COMMAND);
    let source = sandbox.run("export model --prefix tank");
    for (source, should_pass) in
        [(source.clone(), true), (source.replace(" tanh(", " tanh(1.0001 * "), false)]
    {
        sandbox.write("tank.c", source);
        run_expecting_success(
            &mut sandbox
                .program_command("cc", &format!("{STRICT_C_FLAGS} -DTANK_MAIN tank.c -lm -o tank")),
        );
        assert_eq!(
            sandbox.program_command(sandbox.path("tank"), "").status().unwrap().success(),
            should_pass
        );
    }
}

#[test]
fn narrow_double_compiles_only_without_input_dynamics() {
    let sandbox = Sandbox::new();
    let compile_as_float = |options: &str| {
        sandbox.run(&format!("{FIT_COMMAND} {options}"));
        sandbox.write("model.c", sandbox.run("export model").replace("double", "float"));
        sandbox
            .program_command("cc", "-std=c99 -DHUELESS_MAIN model.c -lm -o test")
            .output()
            .unwrap()
    };
    assert_contains(&String::from_utf8_lossy(&compile_as_float("").stderr), "of_64_bits");
    let output = compile_as_float("--memory off");
    assert!(output.status.success(), "{output:?}");
    run_expecting_success(&mut sandbox.program_command(sandbox.path("test"), ""));
}

#[test]
fn exported_c_links_with_cpp_and_applies_time_zone() {
    let sandbox = Sandbox::new();
    sandbox.run("fit log.csv -y level -x heat --time time --cycle day --zone Europe/Berlin --memory off -o model");
    sandbox.run("export model -o model.c");
    sandbox.write("noon.csv", "time,heat\n2030-01-01T12:00Z,0.25\n2030-07-01T12:00Z,0.25\n");
    sandbox.write(
        "driver.cpp",
        r#"
#define HUELESS_DECLARATIONS_ONLY
#include "model.c"
#include <stdio.h>
int main() {
    double heat = 0.25, level, times[] = {1893499200, 1909137600};
    hueless_state state;
    hueless_reset(&state);
    for (double time : times) {
        hueless_predict(&state, time, &heat, &level);
        printf("%.17g\n", level);
    }
    return !hueless_self_test();
}
"#,
    );
    run_expecting_success(
        &mut sandbox.program_command("cc", &format!("{STRICT_C_FLAGS} -c model.c")),
    );
    run_expecting_success(&mut sandbox.program_command("c++", "driver.cpp model.o -o driver"));
    let c_output =
        run_expecting_success(&mut sandbox.program_command(sandbox.path("driver"), "")).0;
    let expected = get_numbers(&sandbox.run("predict model noon.csv"), "level_fit");
    assert_close(
        &Vec::from_iter(c_output.lines().map(|line| line.parse().unwrap())),
        &expected,
        1e-9,
    );
}

#[test]
fn state_models_and_trees_match_predict_at_uneven_times() {
    let sandbox = Sandbox::new();
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    let mut rows: Vec<[f64; 7]> = Vec::new();
    let (mut saturated, mut gated) = (0.0f64, 0.0f64);
    for t in 0..1500usize {
        let [a, b, c, noise] = [(); 4].map(|()| rng.random_range(-1.0..1.0f64));
        saturated =
            0.8 * saturated + (3.0 * rows.get(t.wrapping_sub(9)).map_or(0.0, |row| row[1])).tanh();
        gated += (a - gated) / (1.0 + (1.0 - 4.0 * b).exp());
        let sharp = f64::from((7.0 * c).sin() > 0.0) + 0.3 * rows.last().map_or(0.0, |row| row[1]);
        rows.push([
            t as f64,
            a,
            b,
            c,
            saturated + 0.1 * noise,
            gated - 0.02 * noise,
            sharp + 0.02 * noise * a,
        ]);
    }
    let format_rows = |rows: &[[f64; 7]], column_count: usize, delimiter: &str| {
        let line = |row: &[f64; 7]| {
            Vec::from_iter(row[..column_count].iter().map(f64::to_string)).join(delimiter)
        };
        rows.iter().map(|row| line(row) + "\n").collect::<String>()
    };
    let header = "t,a,b,c,held,gated,sharp\n";
    sandbox.write("log.csv", format!("{header}{}", format_rows(&rows, 7, ",")));
    rows.truncate(300);
    for row in 1..300 {
        rows[row][0] = rows[row - 1][0] + [1.0, 0.3, 1.0, 4.4, 0.8, 1.0, 1.0][row % 7];
    }
    rows[200..].iter_mut().for_each(|row| row[0] += 500.0);
    sandbox.write("new.csv", format!("{header}{}", format_rows(&rows, 7, ",")));
    sandbox.write("rows.txt", format_rows(&rows, 4, " "));
    sandbox.write("driver.c", DRIVER.replace("hueless_level_names[1]", "\"\""));

    for (output, states, kind) in
        [("held", "2", "2 states"), ("gated", "auto", "gated states"), ("sharp", "0", "trees")]
    {
        let summary = sandbox.run(&format!(
            "fit log.csv -y {output} -x a,b,c --time t --states {states} -o model --json"
        ));
        let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
        let scores = summary["details"][0]["comparison"].as_array().unwrap();
        let is_used = |score: &serde_json::Value| {
            score["model"].as_str().unwrap().contains(kind) && score["weight"] != 0.0
        };
        assert!(scores.iter().any(is_used), "{scores:?}");
        sandbox.run("export model -o model.c");
        run_expecting_success(
            &mut sandbox
                .program_command("cc", &format!("{STRICT_C_FLAGS} driver.c model.c -lm -o driver")),
        );
        let rows = std::fs::File::open(sandbox.path("rows.txt")).unwrap();
        let c_output =
            run_expecting_success(sandbox.program_command(sandbox.path("driver"), "").stdin(rows))
                .0;
        let table = sandbox.run("predict model new.csv");
        assert_eq!((c_output.lines().next(), c_output.lines().count()), (Some("a|b||1"), 301));
        for (line, fit) in
            c_output.lines().skip(1).zip(get_column(&table, &format!("{output}_fit")))
        {
            let value: f64 = line.split_once(' ').unwrap().0.parse().unwrap();
            assert!(
                (value - fit.parse::<f64>().unwrap()).abs() < 1e-9,
                "C gives {value}, predict gives {fit}"
            );
        }
    }
}

#[test]
fn exported_intervals_match_predict_and_widen_out_of_range() {
    let sandbox = Sandbox::new();
    // The noise is skewed, and its scale increases with the mean.
    sandbox.write(
        "log.csv",
        generate_csv("x,y", 2000, |_, x, y| format!("{x},{}", x * (2.0 * (y - 2.0 * x)).exp())),
    );
    sandbox.run("fit log.csv -y y -o model");
    sandbox.run("export model --level 0.9 -o model.c");
    sandbox.write("new.csv", "x\n6\n10\n14\n40\n");
    sandbox.write(
        "driver.c",
        r#"
#include "model.c"
#include <stdio.h>
int main(void) {
    double x[] = {6, 10, 14, 40}, y, low, high;
    hueless_state state;
    hueless_reset(&state);
    puts("y_fit,y_lo,y_hi");
    for (int row = 0; row < 4; row++) {
        hueless_predict_interval(&state, 0, x + row, &y, &low, &high);
        printf("%.17g,%.17g,%.17g\n", y, low, high);
    }
    return 0;
}
"#,
    );
    run_expecting_success(
        &mut sandbox.program_command("cc", &format!("{STRICT_C_FLAGS} driver.c -lm -o driver")),
    );
    let c_output =
        run_expecting_success(&mut sandbox.program_command(sandbox.path("driver"), "")).0;
    let table = sandbox.run("predict model new.csv --level 0.9");
    let [low, high, expected_low, expected_high] =
        [(&c_output, "y_lo"), (&c_output, "y_hi"), (&table, "y_lo"), (&table, "y_hi")]
            .map(|(table, name)| get_numbers(table, name));
    assert_close(&low[..3], &expected_low[..3], 0.05);
    assert_close(&high[..3], &expected_high[..3], 0.05);
    assert!(
        high[3] - low[3] > 0.95 * (expected_high[3] - expected_low[3]),
        "C:\n{c_output}predict:\n{table}"
    );
}

#[test]
fn exported_c_applies_bounds_and_plateaus() {
    let sandbox = Sandbox::new();
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(4);
    let rows = (0..600).map(|_| {
        let [x, noise] = [(); 2].map(|()| rng.random_range(-1.0..1.0f64));
        format!("{x},{}\n", (10.0 * x + noise).min(5.0))
    });
    sandbox.write("capped.csv", format!("x,y\n{}", String::from_iter(rows)));
    sandbox.run("fit capped.csv -y y --bounds -11.5, -o model");
    sandbox.run("export model -o model.c");
    sandbox.write(
        "driver.c",
        r#"
#include "model.c"
#include <stdio.h>
int main(void) {
    const double inputs[] = {-2, 0.9};
    hueless_state state;
    hueless_reset(&state);
    for (int row = 0; row < 2; row++) {
        double value, low, high;
        hueless_predict_interval(&state, row, inputs + row, &value, &low, &high);
        printf("%.17g %.17g %.17g ", low, value, high);
    }
    return !hueless_self_test();
}
"#,
    );
    run_expecting_success(
        &mut sandbox.program_command("cc", &format!("{STRICT_C_FLAGS} driver.c -lm -o driver")),
    );
    let output = run_expecting_success(&mut sandbox.program_command(sandbox.path("driver"), "")).0;
    let values = Vec::from_iter(output.split_whitespace().map(|text| text.parse::<f64>().unwrap()));
    assert_eq!((values[0], values[5]), (-11.5, 5.0), "{output}");
    assert!(values.is_sorted() && values[0] < values[2] && values[3] < values[5], "{output}");
}
