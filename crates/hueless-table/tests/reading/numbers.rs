//! Numeric and categorical columns.

use hueless_table::{Kind, ReadOptions, Table};

use crate::{assert_error_contains, get_values, read_table};

/// Builds a table of row numbers and a column `x` of `cells`.
fn build_table(delimiter: char, cells: &[&str], na: &[&str]) -> Table {
    let rows = cells.iter().enumerate().map(|(row, cell)| format!("{row}{delimiter}\"{cell}\"\n"));
    let file = format!("t{delimiter}x\n{}", rows.collect::<String>());
    let options = ReadOptions {
        na: na.iter().map(|token| token.to_string()).collect(),
        ..ReadOptions::default()
    };
    Table::from_bytes(file.into(), &options).unwrap()
}

#[test]
fn number_formats_are_parsed() {
    for (cell, value) in [
        ("+1.5e3", 1500.0),
        ("-.5", -0.5),
        ("5.", 5.0),
        ("1,5", 1.5),
        ("-1,5E-2", -0.015),
        ("0,125", 0.125),
        ("1.5D+02", 150.0),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        ("1\u{202f}234", 1234.0),
        ("1'234.5", 1234.5),
        ("1,234,567", 1234567.0),
        ("1.234.567", 1234567.0),
        ("−2.5", -2.5),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ("TRUE", 1.0),
        ("false", 0.0),
        ("0.30000000000000004", 0.1 + 0.2),
        ("1.234", 1.234),
    ] {
        assert_eq!(get_values(&build_table(',', &["7", cell], &[]), "x")[1], Some(value), "{cell}");
    }
    for cell in [
        "", "NA", "n/a", "NaN", "null", "None", "#DIV/0!", "#NAME?", "#WERT!", "#NV", "-", "?", ".",
    ] {
        assert_eq!(get_values(&build_table(',', &["7", cell], &[]), "x")[1], None, "{cell}");
    }
    for cell in ["12 kg", "<0.1", "5%", "1,2,3", "12 34", "1.5 234", "--1", "1-2", "0x10"] {
        let table = build_table(',', &["7", cell, "8"], &[]);
        assert_eq!(table.kind(1), Kind::Number);
        assert_error_contains(table.numbers(1), &["line 3", "\"x\"", cell, &format!("({cell:?})")]);
        assert_eq!(get_values(&build_table(',', &["7", cell, "8"], &[cell]), "x")[1], None);
    }
    assert_error_contains(
        build_table(',', &["7", "-inf"], &[]).numbers(1),
        &["line 3", "infinite"],
    );
    assert_eq!(get_values(&build_table(',', &["7", "-inf"], &["-Inf"]), "x")[1], None);
}

#[test]
fn ambiguous_separator_is_resolved_from_column_or_file() {
    let first_value = |table: Table| get_values(&table, "x")[0].unwrap();
    assert_eq!(first_value(build_table(',', &["1,234", "2.5"], &[])), 1234.0);
    assert_eq!(first_value(build_table(',', &["1,234", "2,5"], &[])), 1.234);
    assert_eq!(first_value(build_table(';', &["1.234", "2,5"], &[])), 1234.0);
    assert_eq!(first_value(build_table(';', &["1,234", "2"], &[])), 1.234);
    assert_eq!(first_value(read_table("x,y\n\"1,234\",0.5\n")), 1234.0);
    assert_eq!(first_value(read_table("x;y\n1.234;0,5\n")), 1234.0);
    assert_eq!(first_value(read_table("x;y\n1.234;0.5\n")), 1.234);
    assert_error_contains(
        build_table(',', &["12", "1,234"], &[]).numbers(1),
        &["line 3", "1.234 or 1234"],
    );
    assert_error_contains(
        build_table(';', &["12", "1.234"], &[]).numbers(1),
        &["line 3", "1.234 or 1234"],
    );
    assert_error_contains(build_table(',', &["1.234", "2,5"], &[]).numbers(1), &["1.234 or 1234"]);
    assert_error_contains(
        build_table(';', &["1.5", "2,5"], &[]).numbers(1),
        &["line 2", "line 3", "decimal separators"],
    );
}

/// Builds a table whose column `x` has 40 values from `low` to `high`, followed by `extra`.
fn build_range_table(low: f64, high: f64, extra: &[&str], na: &[&str]) -> Table {
    let inliers: Vec<String> = (0..40)
        .map(|step| format!("{:.2}", low + (high - low) * (f64::from(step) / 39.0).powi(2)))
        .collect();
    let cells: Vec<&str> =
        inliers.iter().map(String::as_str).chain(extra.iter().copied()).collect();
    build_table(',', &cells, na)
}

#[test]
fn undeclared_sentinels_are_rejected() {
    for (low, high, extra) in [
        (2.0, 1400.0, &["-200", "-200.0"][..]),
        (7.0, 1200.0, &["-200"; 400]),
        (-5.0, 30.0, &["-99.9", "-99.9"]),
        (-5.0, 30.0, &["-9999"]),
        (-5.0, 30.0, &["-999", "-999", "-12345"]),
        (0.0, 30.0, &["9999", "9999"]),
        (20.0, 30.0, &["-1", "-1"]),
        (5.0, 15.0, &["-888"; 6]),
        (15.0, 25.0, &["85", "85"]),
        (0.0, 30.0, &["3276.7"; 20]),
        (990.0, 1030.0, &["888"; 3]),
        (0.0, 30.0, &["1e36", "1e36"]),
    ] {
        let hint = format!("Sentinel({:?})", extra[0]);
        assert_error_contains(
            build_range_table(low, high, extra, &[]).numbers(1),
            &["line 42", "\"x\"", &hint],
        );
        assert_eq!(get_values(&build_range_table(low, high, extra, &[extra[0]]), "x")[40], None);
        assert_eq!(
            get_values(&build_range_table(low, high, extra, &["none"]), "x")[40],
            extra[0].parse().ok()
        );
    }
    let grades = ["0", "1", "2", "3", "4", "5", "88", "88"];
    assert_error_contains(build_table(',', &grades, &[]).numbers(1), &["Sentinel(\"88\")"]);
    assert_eq!(get_values(&build_table(';', &["1,5", "-200,0"], &["-200"]), "x")[1], None);
}

#[test]
fn valid_extremes_are_not_sentinels() {
    for table in [
        build_range_table(500.0, 900.0, &["0"; 20], &[]),
        build_range_table(0.0, 30.0, &["3600"], &[]),
        build_range_table(500.0, 900.0, &["20"; 60], &[]),
        build_table(',', &["1", "2", "3", "30", "30", "30"], &[]),
        build_range_table(0.0, 30.0, &["9999"], &[]),
        build_range_table(-195.0, 30.0, &["-200"; 5], &[]),
        build_range_table(40.0, 98.0, &["99"; 5], &[]),
        build_table(',', &["-1", "1", "-1", "1"], &[]),
        build_table(',', &["-200", "-100", "0", "100", "-200"], &[]),
        build_table(',', &["-200", "0", "-200", "0"], &[]),
    ] {
        let values = get_values(&table, "x");
        assert!(values.iter().all(Option::is_some), "{values:?}");
    }
}

#[test]
fn kinds_are_inferred_per_column() {
    let table =
        read_table("a,b,c,d,e\n1,2024-01-01,x,,1\n2,2024-01-02,y,NA,oops\n3,2024-01-03,1,,3\n");
    assert_eq!(
        [0, 1, 2, 3, 4].map(|column| table.kind(column)),
        [Kind::Number, Kind::Time, Kind::Text, Kind::Empty, Kind::Number]
    );
    assert_eq!(get_values(&table, "a"), [1.0, 2.0, 3.0].map(Some));
    let mut sparse = vec![""; 3000];
    sparse[1501] = "4";
    assert_eq!(build_table(',', &sparse, &[]).kind(1), Kind::Number);
}

#[test]
fn labels_normalize_numbers_but_not_identifiers() {
    let labels = build_table(',', &["b", "1002.0", "NA", "1002", "None", "-200"], &["-200"])
        .labels(1)
        .unwrap();
    assert_eq!(labels.levels, ["1002", "None", "b"]);
    assert_eq!(labels.codes, [Some(2), Some(0), None, Some(0), Some(1), None]);
    let identifiers = ["1E3", "10E2", "9007199254740992", "9007199254740993"];
    assert_eq!(build_table(',', &identifiers, &[]).labels(1).unwrap().levels.len(), 4);
}

#[test]
fn common_unit_is_stripped() {
    for cells in [
        ["10.5 °C", "NA", "-2 °C"],
        ["10,5%", "", "-2%"],
        ["$10.50", "-", "($2)"],
        ["10,50 €", "", "-2 €"],
        ["1.05e1 m3/h", "", "-2 m3/h"],
        ["10.5 deg C", "", "-2 deg C"],
        ["EUR 10.5", "", "EUR -2"],
        ["10.5lx", "", "-2lx"],
        ["10.5kW", "-200kW", "-2kW"],
    ] {
        let table = build_table(';', &cells, &["-200"]);
        assert_eq!(table.kind(1), Kind::Number, "{cells:?}");
        assert_eq!(get_values(&table, "x"), [Some(10.5), None, Some(-2.0)], "{cells:?}");
    }
}

#[test]
fn invalid_measurements_are_errors_not_categories() {
    let generate_table = |cell: fn(usize) -> String| {
        let cells: Vec<String> = (0..40).map(cell).collect();
        build_table(',', &Vec::from_iter(cells.iter().map(String::as_str)), &[])
    };
    for (table, fragments) in [
        (
            build_table(',', &["<11", "<11", "12", "<11", "<11"], &[]),
            ["line 2", "Censored(\"<11\")"],
        ),
        (
            generate_table(|row| if row % 3 == 0 { format!("{row}") } else { "BDL".into() }),
            ["line 3", "BDL"],
        ),
        (
            generate_table(|row| format!("{row} {}", ["W", "kW"][row % 2])),
            ["line 2", "single unit"],
        ),
        (
            generate_table(|row| format!("{row} {}", ["W", "kW"][row / 30])),
            ["line 32", "single unit"],
        ),
        (
            generate_table(|row| if row < 4 { format!("{row}.5") } else { "ND".into() }),
            ["line 6", "ND"],
        ),
        (generate_table(|row| format!("=A{row}*2")), ["line 2", "formula"]),
    ] {
        assert_eq!(table.kind(1), Kind::Number, "{fragments:?}");
        assert_error_contains(table.numbers(1), &fragments);
    }
    for levels in [["<18", "18-65", ">65"], ["1st", "2nd", "3rd"], ["1A", "1B", "2A"]] {
        assert_eq!(build_table(',', &levels, &[]).kind(1), Kind::Text, "{levels:?}");
    }
}

#[test]
fn similar_levels_are_detected() {
    let has_pair =
        |cells| build_table(',', cells, &[]).labels(1).unwrap().find_similar_levels().is_some();
    assert!(has_pair(&["North", "south", "north"]));
    assert!(has_pair(&["Malm\u{f6}", "Malmo\u{308}"]));
    assert!(!has_pair(&["Malm\u{f6}", "Malmo"]));
}

#[test]
fn invalid_bytes_fail_only_in_requested_columns() {
    let file = b"site,x,air \xb0C\nH\xf6rn,1,2\nH\xe4rn,3,4\n";
    let undecoded = crate::try_read_table(*file).unwrap();
    assert_eq!(get_values(&undecoded, "x"), [Some(1.0), Some(3.0)]);
    assert_error_contains(undecoded.labels(0), &["site", "Encoding"]);
    assert_error_contains(undecoded.find(&undecoded.names()[2]), &["Encoding"]);
    let decode = |label: &str| {
        let options = ReadOptions { encoding: Some(label.into()), ..ReadOptions::default() };
        Table::from_bytes(file.into(), &options)
    };
    let decoded = decode("windows-1252").unwrap();
    assert_eq!(decoded.labels(0).unwrap().levels, ["Härn", "Hörn"]);
    assert_eq!(get_values(&decoded, "air °C"), [Some(2.0), Some(4.0)]);
    assert_error_contains(decode("utf-8").unwrap().labels(0), &["Encoding"]);
    assert_error_contains(decode("morse"), &["morse", "Encoding"]);
    assert_eq!(get_values(&read_table("t,air \u{fffd}C\n1,2\n"), "air \u{fffd}C"), [Some(2.0)]);
}
