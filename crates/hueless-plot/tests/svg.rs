//! Tests of the rendered SVG.

use hueless_plot::{Axis, Figure, Panel, Series};
use roxmltree::Document;

const AXES: [fn() -> Axis; 5] = [
    || Axis::linear("axis"),
    || Axis::integers("axis"),
    || Axis::log("axis"),
    || Axis::dates("axis"),
    || Axis::categories("axis", ["a", "b"]),
];

fn build_all_shapes(x: &[f64], y: &[f64]) -> [Series; 8] {
    let upper = || y.iter().map(|y| y + 1.0);
    [
        Series::line(x, y),
        Series::line(x, y).dashed().marked(),
        Series::points(x, y),
        Series::band(x, y, upper()),
        Series::bars(x, y),
        Series::stems(x, y),
        Series::error_bars(x, y, upper()),
        Series::level(y.first().copied().unwrap_or(f64::NAN)),
    ]
}

fn render(x: Axis, y: Axis, series: impl IntoIterator<Item = Series>) -> String {
    Figure::new("").panel(Panel::new(x, y).with_all(series)).to_svg()
}

fn render_linear(series: Series) -> String {
    render(Axis::linear(""), Axis::linear(""), [series])
}

fn extract_texts(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).expect("well-formed");
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().trim().to_owned()).collect()
}

/// Returns all subpaths, in fractions of the frame from its lower left corner.
fn extract_subpaths(svg: &str) -> Vec<Vec<(f64, f64)>> {
    let document = Document::parse(svg).unwrap();
    let frame = document.root_element().children().find(|node| node.has_tag_name("svg")).unwrap();
    let [left, top, width, height] = ["x", "y", "width", "height"]
        .map(|name| frame.attribute(name).unwrap().parse::<f64>().unwrap());
    let data = frame.children().filter_map(|node| node.attribute("d"));
    let parse_subpath = |subpath: &str| {
        let tokens =
            subpath.trim_end_matches("h.1").split([' ', 'l']).filter(|token| !token.is_empty());
        let numbers: Vec<f64> = tokens.map(|token| token.parse().unwrap()).collect();
        let points = numbers.chunks(2).scan((-left, -top), |position, step| {
            *position = (position.0 + step[0], position.1 + step[1]);
            Some((position.0 / width, 1.0 - position.1 / height))
        });
        points.collect()
    };
    data.flat_map(|data| data.split('M').skip(1)).map(parse_subpath).collect()
}

#[test]
fn points_are_positioned_by_axis_scales() {
    let (x, y) = (Axis::linear("").range(0.0, 10.0), Axis::log("").range(1.0, 1e4));
    let dots =
        extract_subpaths(&render(x, y, [Series::points([2.0, 7.0, 8.0], [10.0, 1000.0, -1.0])]))
            .concat();
    assert_eq!(dots.len(), 2);
    for (dot, expected) in dots.iter().zip([(0.2, 0.25), (0.7, 0.75)]) {
        assert!((dot.0 - expected.0).hypot(dot.1 - expected.1) < 2e-3, "{dot:?}");
    }
}

#[test]
fn lines_and_bands_split_at_nan_gaps() {
    for row_count in [30, 300_000] {
        let x: Vec<f64> = (0..row_count).map(f64::from).collect();
        let y = || (0..row_count).map(|row| if row * 3 / row_count == 1 { f64::NAN } else { 1.0 });
        assert_eq!(extract_subpaths(&render_linear(Series::line(&x, y()))).len(), 2);
        assert_eq!(
            extract_subpaths(&render_linear(Series::band(&x, y(), y().map(|y| y + 1.0)))).len(),
            2
        );
    }
}

#[test]
fn downsampling_limits_size_and_preserves_extremes() {
    let pseudo_random = |position: f64| (position.sin() * 43_758.5).fract();
    let ordered: Vec<f64> = (0..1_000_000).map(f64::from).collect();
    let shuffled: Vec<f64> = ordered.iter().map(|position| pseudo_random(position + 0.5)).collect();
    let mut y: Vec<f64> = ordered.iter().map(|position| pseudo_random(*position)).collect();
    y.iter_mut().step_by(7).for_each(|y| *y = f64::NAN);
    (y[123_456], y[654_321]) = (1.5, -1.5);
    for x in [&ordered, &shuffled] {
        let [shapes @ .., _level] = build_all_shapes(x, &y);
        let combined = render(Axis::linear(""), Axis::linear(""), shapes.clone());
        assert!(combined.len() < 100_000, "{} bytes", combined.len());
        for svg in shapes.map(render_linear) {
            assert!(svg.len() < 100_000, "{} bytes", svg.len());
            let heights: Vec<f64> =
                extract_subpaths(&svg).concat().iter().map(|point| point.1).collect();
            let [min, max] =
                [f64::min, f64::max].map(|pick| heights.iter().copied().fold(f64::NAN, pick));
            assert!(max > 0.95 && min < 0.05, "{min} to {max}");
        }
    }
}

#[test]
fn extreme_values_produce_valid_svg() {
    let cases: [&[f64]; 11] = [
        &[],
        &[0.0],
        &[5.0, 5.0],
        &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY],
        &[f64::MIN, f64::MAX],
        &[f64::MAX, f64::MAX],
        &[5e-324, 1e-323],
        &[1e-300, 1e300],
        &[1e15, 1e15 + 0.125],
        &[-3e11, 2.5e11],
        &[-1.0, f64::NAN, 1e-3],
    ];
    for (axis, values) in AXES.iter().flat_map(|axis| cases.map(|values| (axis, values))) {
        let (low, high) = (*values.first().unwrap_or(&1.0), *values.last().unwrap_or(&0.0));
        for axis in [axis(), axis().range(low, high)] {
            let svg = render(axis.clone(), axis, build_all_shapes(values, values));
            assert!(extract_texts(&svg).contains(&"axis".to_owned()), "{values:?}");
            assert!(
                svg.len() < 20_000 && !svg.contains("NaN") && !svg.contains("inf"),
                "{values:?}"
            );
        }
    }
    assert!(extract_texts(&Figure::new("").columns(0).size(0, u32::MAX).to_svg()).is_empty());
}

#[test]
fn text_is_escaped() {
    let name = "<script>&\"\u{0}\u{1b}\u{ffff}\n</svg>";
    let panel = Panel::new(Axis::categories(name, [name]), Axis::linear(name))
        .title(name)
        .with(Series::bars([0.0], [1.0]).label(name));
    let svg = Figure::new(name).panel(panel).note(name).to_svg();
    assert_eq!(
        extract_texts(&svg).iter().filter(|text| text.starts_with("<script>&\"")).count(),
        7
    );
    assert!(!svg.contains("<script"), "{svg}");
}

#[test]
fn tick_labels_match_axis_range() {
    let labels = |axis: Axis, low: f64, high: f64| {
        extract_texts(&render(axis.range(low, high), Axis::categories("", [""; 0]), [])).join("|")
    };
    assert_eq!(labels(Axis::linear(""), -0.25, 0.35), "-0.2|-0.1|0.0|0.1|0.2|0.3");
    assert_eq!(labels(Axis::integers(""), 0.5, 3.5), "1|2|3");
    assert_eq!(labels(Axis::log(""), 0.09, 11.0), "0.1|0.2|0.5|1|2|5|10");
    let new_year_2024 = 1_704_067_200.0;
    let dates = |days: f64| labels(Axis::dates(""), new_year_2024, new_year_2024 + days * 86_400.0);
    let (one_day, months) = (dates(1.0), dates(200.0));
    assert!(one_day.starts_with("1 Jan 2024 00:00|") && one_day.ends_with("00|2 Jan"), "{one_day}");
    assert_eq!(dates(30.0), "1 Jan 2024|8 Jan|15 Jan|22 Jan|29 Jan");
    assert_eq!(dates(125.0), "8 Jan 2024|22 Jan|5 Feb|19 Feb|4 Mar|18 Mar|1 Apr|15 Apr|29 Apr");
    assert!(months.starts_with("Jan 2024|Feb 2024|"), "{months}");
    assert_eq!(dates(1900.0), "2024|2025|2026|2027|2028|2029");
}

#[test]
fn shared_legend_is_drawn_once() {
    let panel = |label: &str| {
        Panel::new(Axis::linear(""), Axis::linear("")).with(Series::level(1.0).label(label))
    };
    let count = |labels: [&str; 3]| {
        let svg = Figure::new("").panels(labels.map(panel)).to_svg();
        extract_texts(&svg).iter().filter(|text| *text == "fit").count()
    };
    assert_eq!((count(["fit"; 3]), count(["fit", "fit", "other"])), (1, 2));
}
