//! Header detection, repeated headers and comments.

use hueless_table::{ReadOptions, Table};

use crate::{assert_error_contains, assert_first_warning, get_values, read_with_columns};

const ROWS: &str = "2024-01-13,1,10\n2024-01-14,2,20\n2024-01-15,3,40\n";

#[track_caller]
fn assert_levels(file: &str, expected: &[f64]) -> Table {
    let table =
        read_with_columns("flow,level", file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    let expected: Vec<_> = expected.iter().copied().map(Some).collect();
    assert_eq!(get_values(&table, "level"), expected, "{file:?}");
    table
}

#[test]
fn header_is_detected_from_requested_names() {
    for preamble in [
        "north,east,height,zone,owner\n50.1,5.2,30,GMT,us\n\nday,flow,level\n",
        "Channel,flow,level\nGain,1,2\nday,flow,level\n",
        "Channel,flow,level\nUnit,l/s,cm\nday,flow,level\n",
        "# flow and level of a river\n# day,  flow, level\n#\n",
        "#day,flow,level\n#-,l/s,cm\n",
        "day,flow,level,Comment\n",
        &("# a remark\n".repeat(3000) + "day,flow,level\n"),
    ] {
        let table = assert_levels(&format!("{preamble}{ROWS}"), &[10.0, 20.0, 40.0]);
        assert_eq!(table.names()[0], "day");
    }
    assert_levels("#Fields: flow level\n1 10\n2 20\n", &[10.0, 20.0]);
    assert_levels("#\tflow\tlevel\n1.5\t10\n2\t20\n", &[10.0, 20.0]);
    assert_levels("#,flow,level,note\n1,1,10\n2,2,20\n", &[10.0, 20.0]);
    assert_levels("% flow level\n1 10\n2 20\n", &[10.0, 20.0]);
    assert_levels("Rate\t2\nEnd\t\nX\tflow\tlevel\tNote\n\t1\t10\n\t2\t20\n", &[10.0, 20.0]);
    assert_levels("t\tflow\tlevel\tNote\n2024-01-13 10:00\t1\t10\n", &[10.0]);
}

#[test]
fn delimiter_is_detected_from_requested_names() {
    let file = "\"Area\",\"net  load - mean\"\n\"Far North 1 2 3\",\"1.5\"\n";
    assert_eq!(
        get_values(&read_with_columns("net load - mean", file).unwrap(), "net load - mean"),
        [Some(1.5)]
    );
    assert_error_contains(
        read_with_columns("flow", "t (s) flow (l/s)\n1 2\n3 4\n"),
        &["line 2", "quotes", "Layout"],
    );
}

#[test]
fn options_override_header_line_and_delimiter() {
    let file = "a:b\n1:2\n\"\na:b\n3:4\n";
    let read_at_line = |line| {
        let options =
            ReadOptions { header_line: Some(line), delimiter: Some(':'), ..Default::default() };
        Table::from_bytes(file.into(), &options)
    };
    let table = read_at_line(4).unwrap();
    assert_eq!(
        (get_values(&table, "b"), table.format_location(0)),
        (vec![Some(4.0)], "line 5".into())
    );
    assert_error_contains(read_at_line(9), &["line 9", "Layout"]);
}

#[test]
fn repeated_headers_are_skipped() {
    for (first, second) in [
        ("day,flow,level\n", "day,flow,level\n"),
        ("\u{feff}day,flow,level\n", "\u{feff}day,flow,level\n"),
        ("# day,flow,level\n", "# day,flow,level\n"),
        ("TOA5,a,1,b,c\nday,flow,level\nTS,V,V\n", "TOA5,a,2,b,c\nday,flow,level\nTS,V,V\n"),
        ("Gain,1,1\nday,flow,level\n", "Total,6,70\n\nGain,2,2\nday,flow,level\n"),
        ("May\nday,flow,level\n", "June\nday,flow,level\n"),
    ] {
        let file = format!("{first}{ROWS}{second}2024-01-16,4,50\n");
        let table = assert_levels(&file, &[10.0, 20.0, 40.0, 50.0]);
        let warnings = table.warnings();
        assert!(warnings.iter().any(|warning| warning.contains("repeated header")), "{warnings:?}");
    }
    for prefix in ["", "# "] {
        let file = format!("{prefix}day,flow,level\n{ROWS}\n{prefix}day,level,flow\n{ROWS}");
        assert_error_contains(
            read_with_columns("flow,level", file).unwrap().numbers(2),
            &["line 6"],
        );
    }
}

#[test]
fn second_table_is_skipped() {
    for second_header in ["\nday,most,least\n", "\nday,most\n", "\nAlarms\nat,code,a,b\n"] {
        let column_count = second_header.lines().last().unwrap().split(',').count();
        let row = format!("2024-01-13{}\n", ",7".repeat(column_count - 1));
        let file = format!("day,flow,level\n{ROWS}{second_header}{}", row.repeat(50));
        assert_first_warning(&assert_levels(&file, &[10.0, 20.0, 40.0]), "line 6");
    }
    let interrupted = format!("day,flow,level\n{ROWS}\nRestarted\n{ROWS}");
    assert_error_contains(read_with_columns("level", interrupted), &["line 6"]);
}

#[test]
fn full_row_with_hash_prefix_is_data() {
    let file = "pump,flow,level\n# 1,1,10\n# off, for an hour\nA,2,20\n#2,3,40\n## 3,4,50\n";
    let table = assert_levels(file, &[10.0, 20.0, 40.0, 50.0]);
    assert_eq!(table.labels(0).unwrap().levels, ["# 1", "## 3", "#2", "A"]);
    let commented_out = format!("day,flow,level\n{ROWS}# 2024-01-16,4,50\n");
    assert_first_warning(&assert_levels(&commented_out, &[10.0, 20.0, 40.0]), "line 5");
}
