//! The canonical form of a web address.

use url::Url;

/// Parameters that say where a visitor came from, and never which page is meant.
const TRACKERS: [&str; 14] = [
    "_ga", "_gl", "dclid", "fbclid", "gbraid", "gclid", "igshid", "mc_cid", "mc_eid", "msclkid",
    "ttclid", "twclid", "wbraid", "yclid",
];

fn is_tracker(parameter: &str) -> bool {
    let name = parameter
        .split('=')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    name.starts_with("utm_") || TRACKERS.contains(&name.as_str())
}

/// Text that is not one address with a host is only trimmed.
pub(super) fn canonical<'a>(text: &'a [u8], address: &'a mut String) -> &'a [u8] {
    let text = text.trim_ascii();
    // The parser would take the words after an address for part of its fragment, and drop them.
    let one_word = std::str::from_utf8(text)
        .ok()
        .filter(|text| !text.contains(char::is_whitespace));
    let Some(mut url) = one_word
        .and_then(|text| Url::parse(text).ok())
        .filter(Url::has_host)
    else {
        return text;
    };
    url.set_fragment(None);
    if let Some(query) = url.query() {
        let kept: Vec<_> = query
            .split('&')
            .filter(|part| !part.is_empty() && !is_tracker(part))
            .collect();
        let query = kept.join("&");
        url.set_query((!query.is_empty()).then_some(&query));
    }
    *address = url.into();
    address.as_bytes()
}
