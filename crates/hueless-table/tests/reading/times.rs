//! Time columns.

use hueless_table::{Error, ReadOptions, Table, Times};

use crate::{assert_error_contains, read_table};

/// 2024-03-15 00:00 UTC.
const MARCH_15: f64 = 1_710_460_800.0;
const SECONDS_PER_HOUR: f64 = 3600.0;
const SECONDS_PER_DAY: f64 = 24.0 * SECONDS_PER_HOUR;

/// Builds a table from `rows`, in which semicolons separate the time columns. Also returns the
/// indices of those columns.
fn build_table(rows: &[&str], format: Option<&str>) -> (Table, Vec<usize>) {
    let columns: Vec<usize> = (0..rows[0].split(';').count()).collect();
    let names: String = columns.iter().map(|column| format!("time{column};")).collect();
    let file = format!("{names}y\n{};1\n", rows.join(";1\n"));
    let options = ReadOptions { time_format: format.map(String::from), ..ReadOptions::default() };
    (Table::from_bytes(file.into(), &options).unwrap(), columns)
}

fn parse_times(rows: &[&str], format: Option<&str>) -> Result<Times, Error> {
    let (table, columns) = build_table(rows, format);
    table.times(&columns)
}

#[track_caller]
fn assert_instant(cell: &str, format: Option<&str>, expected: f64) {
    let times = parse_times(&[cell], format).unwrap_or_else(|error| panic!("{cell}: {error}"));
    assert_eq!((times.values[0], times.is_calendar), (expected, true), "{cell}");
}

#[test]
fn date_formats_are_detected() {
    for cell in [
        "2024-03-15",
        "2024/3/15",
        "15/03/2024",
        "3/15/2024",
        "15.03.2024",
        "15 03 2024",
        "15-Mar-24",
        "15MAR2024",
        "March 15th, 2024",
        "Fri, 15 Mar 2024",
        "20240315",
        "2024年3月15日",
        "2024-03-14 24:00",
        "2024031424",
        "202403142400",
        "2024-W11-5",
        "2024-03-15/2024-03-21",
        "15.03.2024 to 21.03.2024",
    ] {
        assert_instant(cell, None, MARCH_15);
    }
    for cell in [
        "2024-03-15T18:30:00",
        "2024-03-15 18:30",
        "15/03/2024 18.30.00",
        "3/15/2024 6:30 PM",
        "3/15/2024, 6:30:00\u{202f}pm",
        "20240315T183000Z",
        "202403151830",
        "2024-03-15T18:30:00Z",
        "2024-03-15 18:30:00 UTC",
        "2024-03-16T00:00:00+05:30",
        "2024-03-15 13:30:00 -0500",
        "2024-03-15T19:30+01:00[Europe/Paris]",
        "15MAR2024:18:30:00",
        "15/03/2024;18.30.00",
        "18:30;2024-03-15",
        "2024-03-15 00:00:00;18:30",
        "20240315;1830",
        "15.03.2024 18:30 - 15.03.2024 18:45 (CET/CEST)",
        "2024-03-15;18:30 - 18:45",
        "2024-03-15 11:30 MST",
        "2024-03-15 19:30 (CET)",
        "15.03.2024 18:30-15.03.2024 18:45",
        "2024-03-15 14:30;EDT",
        "2024-03-15;19:30;+01:00",
    ] {
        assert_instant(cell, None, MARCH_15 + 18.5 * SECONDS_PER_HOUR);
    }
    for cell in ["2024-03", "03/2024", "Mar 2024", "2024M03"] {
        assert_instant(cell, None, MARCH_15 - 14.0 * SECONDS_PER_DAY);
    }
    assert_instant("2024-W11", None, MARCH_15 - 4.0 * SECONDS_PER_DAY);
    assert_instant("2024-Q2", None, MARCH_15 + 17.0 * SECONDS_PER_DAY);
    assert_instant("2024-03-15 12:00:00.25 am", None, MARCH_15 + 0.25);
    assert_instant("2024-03-15;7", None, MARCH_15 + 7.0 * SECONDS_PER_HOUR);
}

#[test]
fn explicit_time_formats_are_applied() {
    assert_instant("1710460800", Some("unix"), MARCH_15);
    assert_instant("1710460800500", Some("unix-ms"), MARCH_15 + 0.5);
    assert_instant("1710460800000250000", Some("unix-ns"), MARCH_15 + 0.00025);
    assert_instant("2024;3;14;24", Some("%Y %m %d %H"), MARCH_15);
    assert_instant("45366.041666666664", Some("excel"), MARCH_15 + SECONDS_PER_HOUR);
    assert_instant("2024;3;15;2", Some("%Y %m %d %H"), MARCH_15 + 2.0 * SECONDS_PER_HOUR);
    assert_instant("2024-075", Some("%Y-%j"), MARCH_15);
    assert_instant("Mar-24", Some("%b-%y"), MARCH_15 - 14.0 * SECONDS_PER_DAY);
    assert_instant("2024-03-15 01:00 +0100", Some("%F %H:%M %z"), MARCH_15);
    assert!(!parse_times(&["20240315"], Some("number")).unwrap().is_calendar);
    assert_error_contains(
        parse_times(&["2024-03-15"], Some("dd/mm/yyyy")),
        &["dd/mm/yyyy", "TimeFormat"],
    );
    assert_error_contains(
        parse_times(&["2024-03-15"], Some("%d/%m/%Y")),
        &["line 2", "TimeFormat"],
    );
    assert_error_contains(
        parse_times(&["15/03/2024"], Some("month-first")),
        &["line 2", "month-first"],
    );
    assert_error_contains(parse_times(&["1710460800000"], Some("unix")), &["line 2"]);
}

#[test]
fn date_order_is_inferred_specified_or_inherited() {
    let ambiguous = ["01/01/2024", "01/02/2024"];
    let step_in_days = |times: Result<Times, Error>| {
        times.map(|times| (times.values[1] - times.values[0]) / SECONDS_PER_DAY).unwrap()
    };
    assert_error_contains(
        parse_times(&ambiguous, None),
        &["line 3", "time0", "1 February 2024", "2 January 2024", "DateOrder(\"day-first"],
    );
    assert_eq!(step_in_days(parse_times(&ambiguous, Some("month-first"))), 1.0);

    let detected_format = parse_times(&["12/03/2024", "13/03/2024"], None).unwrap().format;
    assert_eq!(step_in_days(parse_times(&ambiguous, detected_format.as_deref())), 31.0);
    let parse_with_fallback =
        |rows| build_table(rows, None).0.times_with_fallback(&[0], detected_format.as_deref());
    assert_eq!(step_in_days(parse_with_fallback(&ambiguous)), 31.0);
    assert_eq!(step_in_days(parse_with_fallback(&["03/12/2024", "03/13/2024"])), 1.0);
    assert_eq!(step_in_days(parse_with_fallback(&["2024-01-01", "2024-01-02"])), 1.0);

    assert_eq!(parse_times(&["01/01/2024 10:00"], None).unwrap().format, None);
    assert_eq!(step_in_days(parse_times(&["12/03/24", "13/03/24"], None)), 1.0);
    assert_error_contains(parse_times(&["24/03/12", "24/03/13"], None), &["year-first"]);
    assert_error_contains(
        parse_times(&["13/03/2024", "03/14/2024"], None),
        &["line 2", "line 3", "different orders"],
    );
}

#[test]
fn numeric_times_are_unchanged_unless_compact_dates() {
    let plain = parse_times(&["0,5", "NA", "1710460800"], None).unwrap();
    assert_eq!((plain.values[0], plain.values[1].is_nan(), plain.is_calendar), (0.5, true, false));
    assert!(!parse_times(&["202411", "202412"], None).unwrap().is_calendar);
    let months = parse_times(&["202412", "202501"], None).unwrap();
    assert_eq!(months.values[1] - months.values[0], 31.0 * SECONDS_PER_DAY);
    let later =
        build_table(&["202403"], None).0.times_with_fallback(&[0], months.format.as_deref());
    assert_eq!(later.unwrap().values, [MARCH_15 - 14.0 * SECONDS_PER_DAY]);
    let hours = parse_times(&["2024031423", "2024031500"], None).unwrap();
    assert_eq!(hours.values, [MARCH_15 - SECONDS_PER_HOUR, MARCH_15]);
}

#[test]
fn times_of_day_unwrap_at_midnight() {
    let parse_hours = |rows| {
        parse_times(rows, None)
            .unwrap()
            .values
            .iter()
            .map(|seconds| seconds / SECONDS_PER_HOUR)
            .collect::<Vec<_>>()
    };
    assert_eq!(parse_hours(&["22:00", "23:30", "01:00"]), [22.0, 23.5, 25.0]);
    assert_eq!(parse_hours(&["01:00", "23:30", "22:00"]), [25.0, 23.5, 22.0]);
    assert_eq!(parse_hours(&["22:00", "02:00", "01:00", "12:00"]), [22.0, 2.0, 1.0, 12.0]);
    assert_eq!(parse_hours(&["10.00.00", "10.30.00"]), [10.0, 10.5]);
    assert_eq!(parse_hours(&["23:00:00", "49:00:00"]), [23.0, 49.0]);
}

#[test]
fn offsets_are_preserved_across_dst() {
    let change =
        parse_times(&["2024-10-27T02:30:00+02:00", "", "2024-10-27T02:30:00+01:00"], None).unwrap();
    assert_eq!(change.values[2] - change.values[0], SECONDS_PER_HOUR);
    assert_eq!(change.offsets, Some(vec![7200, 0, 3600]));
    assert_error_contains(
        parse_times(&["2024-03-15T10:00Z", "2024-03-15T11:00"], None),
        &["line 3", "offset"],
    );
}

#[test]
fn invalid_time_error_names_the_cell() {
    for invalid in ["2024-02-30", "soon", "2024-03-15 25:00", "2024-03-15 10:00 XYZ", "31/02/2024"]
    {
        assert_error_contains(
            parse_times(&["2024-03-14", invalid, "2024-03-16"], None),
            &["line 3", invalid, "TimeFormat"],
        );
    }
    assert_error_contains(parse_times(&["2024-03-15;18.30"], None), &["time1", "18.30"]);
    assert_error_contains(parse_times(&["2024-03-15 10:00;11:00"], None), &["already"]);
    assert_error_contains(parse_times(&["2024;3;15"], None), &["TimeFormat"]);
    assert_error_contains(read_table("t\n1\n").times(&[]), &["columns.len() must be at least 1"]);
}

#[test]
fn date_without_year_is_rejected() {
    for cell in ["03/14  01:00:00", "14.03. 01:00", "Mar 14 01:00:00"] {
        assert_error_contains(parse_times(&[cell], None), &["line 2", "year"]);
    }
}

#[test]
fn ambiguous_zone_requires_dst_counterpart() {
    let chicago = parse_times(&["2024-03-10 01:00 CST", "2024-03-10 03:00 CDT"], None).unwrap();
    assert_eq!(chicago.offsets, Some(vec![-6 * 3600, -5 * 3600]));
    let local = parse_times(&["2024-03-15 00:00 CST"], None).unwrap();
    assert_eq!((local.values[0], local.offsets), (MARCH_15, None));
    assert_error_contains(
        parse_times(&["2024-03-14", "2024-03-15 10:00 IST"], None),
        &["line 3", "offset"],
    );
}

#[test]
fn epoch_nanoseconds_are_exact() {
    let first = parse_times(&["1710460800000000001", "1710460800000000021"], None).unwrap();
    assert_eq!(first.values[1] - first.values[0], 20.0);
    let later = build_table(&["1710460800000001041"], None)
        .0
        .times_with_fallback(&[0], first.format.as_deref());
    assert_eq!(later.unwrap().values[0] - first.values[0], 1040.0);
}

#[test]
fn time_interval_is_not_parsed_as_offset() {
    let periods = parse_times(&["2024-03-15 01:00-02:00", "2024-03-15 16:00-17:00"], None).unwrap();
    assert_eq!(
        (periods.values, periods.offsets),
        (vec![MARCH_15 + SECONDS_PER_HOUR, MARCH_15 + 16.0 * SECONDS_PER_HOUR], None)
    );
    assert_error_contains(parse_times(&["2024-03-15 - 10:00"], None), &["line 2"]);
}
