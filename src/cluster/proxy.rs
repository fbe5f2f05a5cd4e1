//! Chooses the proxy for a server, by Go's rules.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use crate::diagnostic::{Diagnostic, Result};

/// `stated` is the kubeconfig's `proxy-url`, to which `NO_PROXY` does not apply. `variable` reads the environment.
pub(super) fn choose(
    server: &Uri,
    stated: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    if let Some(stated) = stated {
        return parse(stated, "the kubeconfig's proxy-url").map(Some);
    }
    let in_either_case = |name: &str| {
        let spellings = [variable(name), variable(&name.to_lowercase())];
        spellings
            .into_iter()
            .flatten()
            .find(|value| !value.is_empty())
    };
    let (name, default_port) = match server.scheme_str() {
        Some("http") => ("HTTP_PROXY", 80),
        _ => ("HTTPS_PROXY", 443),
    };
    let Some(proxy) = in_either_case(name) else {
        return Ok(None);
    };
    let host = server
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .to_lowercase();
    let port = server.port_u16().unwrap_or(default_port);
    let exempt = in_either_case("NO_PROXY")
        .unwrap_or_default()
        .to_lowercase();
    let is_local = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    if is_local
        || exempt
            .split(',')
            .any(|entry| covers(entry.trim(), &host, port))
    {
        return Ok(None);
    }
    parse(&proxy, name).map(Some)
}

/// The address may hold a password, so an error names only its `source`.
fn parse(address: &str, source: &str) -> Result<Uri> {
    let parsed = if address.contains("://") {
        address.parse::<Uri>()
    } else {
        format!("http://{address}").parse()
    };
    match parsed {
        Ok(proxy)
            if matches!(
                proxy.scheme_str(),
                Some("http" | "https" | "socks5" | "socks5h")
            ) =>
        {
            Ok(proxy)
        }
        _ => Err(Diagnostic::new(format!(
            "{source} is not the address of an HTTP or SOCKS5 proxy"
        ))),
    }
}

/// Whether one entry of `NO_PROXY` covers a server. One that makes no sense covers nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':') {
        Some((name, stated_port)) if entry.parse::<IpAddr>().is_err() => {
            if !stated_port.is_empty() && stated_port != port.to_string() {
                return false;
            }
            name.trim_matches(['[', ']'])
        }
        _ => entry,
    };
    if let Ok(stated) = name.parse::<IpAddr>() {
        return address == Some(stated);
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(
        server: &str,
        stated: Option<&str>,
        variables: &[(&str, &str)],
    ) -> Result<Option<String>> {
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        Ok(choose(&server.parse().unwrap(), stated, variable)?.map(|proxy| proxy.to_string()))
    }

    #[test]
    fn no_proxy_means_what_it_means_to_go() {
        let named = "https://API.eu.example.test:6443";
        for (server, no_proxy, is_direct) in [
            (named, "example.test", true),
            (named, "Example.TEST", true),
            (named, ".example.test", true),
            (named, "*.example.test", true),
            (
                named,
                ",, <local>,http://x,:80,10.0.0.0/99,[, example.test:6443 ,",
                true,
            ),
            (named, "other.test,*", true),
            (named, "ample.test", false),
            (named, "example.test:443", false),
            (named, ".api.eu.example.test", false),
            (named, ",", false),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "192.0.2.7:443", true),
            ("https://192.0.2.7", "192.0.2.70", false),
            ("https://[2001:db8::1]:6443", "2001:db8::1", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://127.0.0.1", "", true),
        ] {
            let variables = [("HTTPS_PROXY", "proxy.test:3128"), ("no_proxy", no_proxy)];
            let expected = (!is_direct).then(|| "http://proxy.test:3128/".to_owned());
            assert_eq!(
                chosen(server, None, &variables),
                Ok(expected),
                "{server} {no_proxy}"
            );
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_is_always_used() {
        let proxy = chosen(
            "https://127.0.0.1",
            Some("socks5://proxy.test"),
            &[("NO_PROXY", "*")],
        );
        assert_eq!(proxy, Ok(Some("socks5://proxy.test/".into())));
    }

    #[test]
    fn a_bad_proxy_is_named_without_its_password() {
        let variables = [("https_proxy", "ftp://me:hunter2@proxy.test")];
        let message = chosen("https://example.test", None, &variables)
            .unwrap_err()
            .to_string();
        assert!(message.contains("HTTPS_PROXY") && !message.contains("hunter2"));
    }
}
