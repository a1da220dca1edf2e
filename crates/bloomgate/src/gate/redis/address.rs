//! A Redis URL. Nothing that is shown of it holds a password, and no error repeats it.

use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, Connection, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsCertificates,
};

use crate::error::InFile;
use crate::{Error, Result, units};

/// A password that is left out of the URL, where `ps` would show it.
const PASSWORD_VARIABLE: &str = "BLOOMGATE_REDIS_PASSWORD";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// A host and a port, or a socket's path and 0.
pub(super) type Node = (String, u16);

/// Where Redis is and how to log in. `docs/redis.md` has the forms.
#[derive(Clone)]
pub struct RedisUrl {
    scheme: String,
    pub(super) nodes: Vec<Node>,
    /// If set, the nodes are Sentinels, and this is the master to ask them for.
    pub(super) service: Option<String>,
    pub(super) timeout: Duration,
    login: RedisConnectionInfo,
    sentinel_login: RedisConnectionInfo,
    tls: Option<TlsCertificates>,
}

fn invalid(problem: &str) -> Error {
    Error::options(format!("the Redis URL {problem}"))
}

fn decoded(text: &str) -> Result<String> {
    Ok(percent_decode_str(text)
        .decode_utf8()
        .map_err(|_| invalid("has an escape that is not UTF-8"))?
        .into())
}

fn node(text: &str, default_port: u16) -> Result<Node> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)),
        None => (text, Some(default_port)),
    };
    let node = port
        .filter(|_| !host.is_empty())
        .map(|port| (host.trim_matches(['[', ']']).into(), port));
    node.ok_or_else(|| invalid("needs HOST or HOST:PORT, as in redis://localhost:6379"))
}

impl std::str::FromStr for RedisUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const SCHEMES: [&str; 5] = [
            "redis",
            "rediss",
            "redis+sentinel",
            "rediss+sentinel",
            "unix",
        ];
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_lowercase().replace("valkey", "redis");
        if !SCHEMES.contains(&&*scheme) {
            return Err(invalid(&format!(
                "must start with one of {}://",
                SCHEMES.join(":// ")
            )));
        }
        // At the last `@`, so that a password with any other sign in it needs no escaping.
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = if scheme == "unix" {
            (rest, "")
        } else {
            rest.split_once('/').unwrap_or((rest, ""))
        };
        let mut path = path.split('/').filter(|part| !part.is_empty());
        let service = match scheme.ends_with("sentinel") {
            true => Some(decoded(path.next().ok_or_else(|| {
                invalid("needs the master's name after the Sentinels")
            })?)?),
            false => None,
        };
        let nodes = match &*scheme {
            "unix" => vec![(decoded(hosts)?, 0)],
            _ => hosts
                .split(',')
                .map(|host| node(host, if service.is_some() { 26379 } else { 6379 }))
                .collect::<Result<_>>()?,
        };

        let anonymous = RedisConnectionInfo::default().set_skip_set_lib_name();
        let (name, password) = user
            .split_once(':')
            .map_or((user, None), |(name, password)| (name, Some(password)));
        let password = password
            .map(decoded)
            .transpose()?
            .or_else(|| std::env::var(PASSWORD_VARIABLE).ok());
        let login = match (name, password.filter(|password| !password.is_empty())) {
            ("", None) => anonymous.clone(),
            ("", Some(password)) => anonymous.clone().set_password(password),
            (name, Some(password)) => anonymous
                .clone()
                .set_username(decoded(name)?)
                .set_password(password),
            (_, None) => {
                return Err(invalid(&format!(
                    "needs USER:PASSWORD@ or :PASSWORD@, or set {PASSWORD_VARIABLE}"
                )));
            }
        };
        let tls = scheme.starts_with("rediss").then_some(TlsCertificates {
            client_tls: None,
            root_cert: None,
        });
        let url = Self {
            scheme,
            nodes,
            service,
            timeout: DEFAULT_TIMEOUT,
            login,
            sentinel_login: anonymous,
            tls,
        };
        let settings = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').unwrap_or_default());
        path.map(|number| ("db", number))
            .chain(settings)
            .try_fold(url, |url, (name, value)| url.with(name, &decoded(value)?))
    }
}

impl RedisUrl {
    fn with(mut self, name: &str, value: &str) -> Result<Self> {
        let read = || std::fs::read(value).in_file(value);
        let no_identity = ClientTlsConfig {
            client_cert: Vec::new(),
            client_key: Vec::new(),
        };
        match (name, &mut self.tls) {
            ("db", _) => {
                self.login = self.login.set_db(
                    value
                        .parse()
                        .map_err(|_| invalid("has a database that is no number"))?,
                );
            }
            ("timeout", _) => {
                let allowed = Duration::from_millis(10)..=Duration::from_secs(600);
                let timeout = units::parse_duration(value)
                    .ok()
                    .filter(|timeout| allowed.contains(timeout));
                self.timeout =
                    timeout.ok_or_else(|| invalid("needs a timeout from 10ms to 10m"))?;
            }
            ("sentinel_user", _) => self.sentinel_login = self.sentinel_login.set_username(value),
            ("sentinel_password", _) => {
                self.sentinel_login = self.sentinel_login.set_password(value)
            }
            ("ca", Some(tls)) => tls.root_cert = Some(read()?),
            ("cert", Some(tls)) => tls.client_tls.get_or_insert(no_identity).client_cert = read()?,
            ("key", Some(tls)) => tls.client_tls.get_or_insert(no_identity).client_key = read()?,
            _ => {
                return Err(invalid(
                    "takes db, timeout, sentinel_user and sentinel_password after `?`, and with rediss:// ca, cert and key",
                ));
            }
        }
        Ok(self)
    }

    pub(super) fn connect(
        &self,
        (host, port): &Node,
        to_sentinel: bool,
        wait: Duration,
    ) -> RedisResult<Connection> {
        let address = match (host.clone(), *port) {
            (path, 0) => ConnectionAddr::Unix(path.into()),
            (host, port) if self.tls.is_some() => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
            (host, port) => ConnectionAddr::Tcp(host, port),
        };
        let login = if to_sentinel {
            &self.sentinel_login
        } else {
            &self.login
        };
        let info = address
            .into_connection_info()?
            .set_redis_settings(login.clone());
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match &self.tls {
            Some(certificates) => {
                // Unless the program has chosen its own.
                #[expect(
                    deprecated,
                    reason = "ring lacks only post-quantum key exchange, and builds much faster"
                )]
                let _ = rustls::crypto::ring::default_provider().install_default();
                Client::build_with_tls(info, certificates.clone())
            }
            None => Client::open(info),
        };
        let connection = client?.get_connection_with_timeout(wait)?;
        connection.set_read_timeout(Some(wait))?;
        connection
            .set_write_timeout(Some(wait))
            .map(|()| connection)
    }

    /// A server may quote what it was sent.
    pub(super) fn without_passwords(&self, message: String) -> String {
        let passwords = [&self.login, &self.sentinel_login]
            .into_iter()
            .filter_map(RedisConnectionInfo::password);
        passwords.fold(message, |message, password| {
            message.replace(&format!("'{password}'"), "***")
        })
    }
}

impl fmt::Display for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |(host, port): &Node| match port {
            0 => host.clone(),
            _ if host.contains(':') => format!("[{host}]:{port}"),
            _ => format!("{host}:{port}"),
        };
        write!(
            f,
            "{}://{}",
            self.scheme,
            self.nodes.iter().map(show).collect::<Vec<_>>().join(",")
        )?;
        let database = Some(self.login.db())
            .filter(|number| *number != 0)
            .map(|number| number.to_string());
        self.service
            .iter()
            .chain(&database)
            .try_for_each(|part| write!(f, "/{part}"))
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_secrets() {
        let cases = [
            ("redis://cache", "redis://cache:6379"),
            (
                "REDISS://app:s3/c#r?e@t@[::1]:7000/2?timeout=1s",
                "rediss://[::1]:7000/2",
            ),
            (
                "redis+sentinel://:s3cret@a,b:1/main/3?sentinel_password=s3",
                "redis+sentinel://a:26379,b:1/main/3",
            ),
            ("unix:///run/redis.sock", "unix:///run/redis.sock"),
        ];
        for (url, shown) in cases {
            assert_eq!(format!("{:?}", url.parse::<RedisUrl>().unwrap()), shown);
        }
        for url in [
            "s3cret",
            "http://:s3cret@a",
            "redis://me:s3cret",
            "redis://a/s3cret",
            "redis://a?password=s3cret",
        ] {
            assert!(
                !url.parse::<RedisUrl>()
                    .unwrap_err()
                    .to_string()
                    .contains("s3cret")
            );
        }
    }
}
