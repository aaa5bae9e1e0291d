use hueless_table::{Column, Error, Kind, Table};

use crate::{assert_error_contains, get_values, read_table};

fn build_table<const N: usize>(columns: [Column; N]) -> Result<Table, Error> {
    Table::from_columns(["a", "b", "c"].map(String::from).into_iter().zip(columns).collect())
}

fn text_column(cells: &[Option<&str>]) -> Column {
    Column::Text(cells.iter().map(|cell| cell.map(String::from)).collect())
}

#[test]
fn in_memory_table_matches_file() {
    let file = read_table(
        "a,b,c\n1002.0,x,2024-03-15T01:00:00+01:00\n,,2024-03-15T02:00:00+01:00\n1e-07,y,\n",
    );
    let in_memory = build_table([
        Column::Numbers(vec![1002.0, f64::NAN, 1e-7]),
        text_column(&[Some("x"), None, Some("y")]),
        Column::Instants {
            seconds: vec![1_710_460_800.0, 1_710_464_400.0, f64::NAN],
            offsets: Some(vec![3600, 3600, 0]),
        },
    ])
    .unwrap();
    for column in 0..3 {
        assert_eq!(in_memory.labels(column).unwrap(), file.labels(column).unwrap());
        assert_eq!(in_memory.kind(column), file.kind(column));
    }
    assert_eq!(get_values(&in_memory, "a"), get_values(&file, "a"));
    assert_eq!(format!("{:?}", in_memory.times(&[2])), format!("{:?}", file.times(&[2])));
    assert_eq!([in_memory.format_location(1), file.format_location(1)], ["row 2", "line 3"]);
}

#[test]
fn in_memory_table_skips_sentinel_detection() {
    let with_sentinels = build_table([
        Column::Numbers(vec![1.0, 2.0, -9999.0, -9999.0]),
        Column::Numbers(vec![f64::NAN; 4]),
    ])
    .unwrap();
    assert_eq!(get_values(&with_sentinels, "a")[3], Some(-9999.0));
    assert_eq!(with_sentinels.kind(1), Kind::Empty);
    let split = build_table([
        Column::Instants { seconds: vec![86_400.0], offsets: None },
        text_column(&[Some("01:00")]),
    ])
    .unwrap();
    assert_eq!(split.times(&[0, 1]).unwrap().values, [90_000.0]);
}

#[test]
fn invalid_columns_are_rejected() {
    assert_error_contains(
        build_table([Column::Numbers(vec![1.0]), text_column(&[])]),
        &["\"b\" has 0 rows"],
    );
    assert_error_contains(
        build_table([Column::Instants { seconds: vec![1.0], offsets: Some(vec![]) }]),
        &["offsets"],
    );
    assert_error_contains(
        build_table([Column::Numbers(vec![1.0, f64::INFINITY])]).unwrap().numbers(0),
        &["row 2", "infinite"],
    );
    assert_error_contains(
        build_table([Column::Instants { seconds: vec![1.0], offsets: None }]).unwrap().numbers(0),
        &["dates"],
    );
}

#[test]
fn table_is_send_and_sync() {
    let table = read_table("x\n1\n");
    let row_count = std::thread::scope(|scope| scope.spawn(|| table.row_count()).join().unwrap());
    assert_eq!(std::thread::spawn(move || table.row_count()).join().unwrap(), row_count);
}
