//! The files of the page.

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../console/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "api.js",
    "base.css",
    "chart.js",
    "dom.js",
    "draft.js",
    "exposition.js",
    "finder.js",
    "icon.svg",
    "index.html",
    "main.js",
    "operations.js",
    "overview.js",
    "pages.css",
    "plan.js",
    "playground.js",
    "rules.js",
    "runner.js",
    "save.js",
    "timeline.js",
];

/// The media type and the text of the file at a path.
pub fn at(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = match path.strip_prefix('/')? {
        "" => "index.html",
        name => name,
    };
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let media = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((media, text))
}
