//! Renders the HTML reports in a browser: `$CHROMIUM`, or `chromium` by default.

use crate::sandbox::*;

/// Loads the report in an iframe and prints metrics of the rendered DOM as JSON.
const PROBE_PAGE: &str = r#"<body><pre id="metrics"></pre><iframe width="WIDTH" src="page.html" onload="
    const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    metrics.textContent = JSON.stringify({
        first: page.querySelector('h1 + *').id,
        scripts: page.scripts.length,
        links: all('[src], [href]:not([href^=data])').length,
        drawn: all('figure > svg').filter(svg => svg.getBBox().height > 100).length,
        figures: all('figure').length,
        overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
        named: page.body.textContent.includes('<script>'),
        shrunk: all('figure > svg').some(svg => svg.getBoundingClientRect().width < 0.65 * svg.width.baseVal.value),
        headings: all('h3').map(heading => heading.textContent),
    })"></iframe>"#;

fn measure_page(sandbox: &Sandbox, width: u32) -> serde_json::Value {
    sandbox.write("probe.html", PROBE_PAGE.replace("WIDTH", &width.to_string()));
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile --allow-file-access-from-files --dump-dom";
    let mut browser = sandbox
        .program_command(std::env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into()), flags);
    // Chromium refuses to run as root with its sandbox on.
    #[cfg(unix)]
    browser.args(
        (std::os::unix::fs::MetadataExt::uid(&sandbox.path("probe.html").metadata().unwrap()) == 0)
            .then_some("--no-sandbox"),
    );
    let dom = run_expecting_success(browser.arg(sandbox.path("probe.html"))).0;
    let metrics: serde_json::Value = serde_json::from_str(
        dom.split_once("\"metrics\">").unwrap().1.split_once("</pre>").unwrap().0,
    )
    .unwrap();
    assert_eq!([&metrics["first"], &metrics["drawn"]], [&"summary".into(), &metrics["figures"]]);
    assert!(
        metrics["scripts"] == 0
            && metrics["links"] == 0
            && metrics["overflow"] == false
            && metrics["shrunk"] == false
            && metrics["named"] == true,
        "{metrics}"
    );
    metrics
}

#[test]
#[ignore = "needs Chromium; `cargo xtask ci` runs it where there is one"]
fn pages_render_offline_with_summary_first_and_names_escaped() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", generate_log(["<script>", "*/", "mode", "=1+1"], 800));
    let columns = "-y =1+1 -x <script>,*/,mode --time time";
    let pages = [
        (format!("fit log.csv {columns} --cycle day -o model"), 1000, "Step responses"),
        (format!("fit log.csv {columns} --cycle day"), 380, "Seasonal effects"),
        (format!("backtest log.csv {columns} --folds 2"), 380, "Predictions and observations"),
        ("compare model log.csv --by day".into(), 380, "Cumulative difference"),
    ];
    for (command, width, heading) in pages {
        sandbox.run(&format!("{command} --report page.html"));
        let metrics = measure_page(&sandbox, width);
        assert!(
            metrics["figures"].as_u64() >= Some(3)
                && metrics["headings"].as_array().unwrap().contains(&heading.into()),
            "{metrics}"
        );
        assert_contains(&sandbox.read("page.html"), "<dd>log.csv</dd>");
    }
    sandbox.run("bound log.csv -y =1+1 --time time --report page.html");
    assert_eq!(measure_page(&sandbox, 1000)["figures"], 1);
}

#[test]
fn report_of_million_rows_is_under_two_megabytes() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", generate_log(COLUMN_NAMES, 1_000_000));
    sandbox.run("fit log.csv -y level,heat -x flow --time time --method ml --hidden 1 --order 1 --report page.html");
    let page = sandbox.read("page.html");
    assert!(page.len() < 2_000_000 && page.matches("Data and fit").count() == 2, "{}", page.len());
}
