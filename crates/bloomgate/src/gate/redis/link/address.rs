//! A Redis URL. Nothing that is shown of it holds a password, and no error repeats it.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, Connection, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsCertificates,
};

use crate::error::InFile;
use crate::{Error, Result, units};

const SCHEMES: [&str; 5] = [
    "redis",
    "rediss",
    "redis+sentinel",
    "rediss+sentinel",
    "unix",
];
const SERVER_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;
/// The port that marks a node as a Unix socket.
const NO_PORT: u16 = 0;
/// The variable for a password that is left out of the URL, where `ps` would show it.
const PASSWORD_VARIABLE: &str = "BLOOMGATE_REDIS_PASSWORD";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUTS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(600);

/// The address of a server or a Sentinel.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Node {
    /// A host, or the path of a socket.
    pub(super) host: String,
    pub(super) port: u16,
}

impl Node {
    fn parse(text: &str, default_port: u16) -> Result<Self> {
        let malformed = || invalid("needs HOST or HOST:PORT, as in redis://localhost:6379");
        let mut host = text;
        let mut port = default_port;
        // The colons of a bare IPv6 address, such as `[::1]`, set off no port.
        if !text.ends_with(']')
            && let Some((before, after)) = text.rsplit_once(':')
        {
            host = before;
            port = after.parse().map_err(|_| malformed())?;
        }
        if host.is_empty() || port == NO_PORT {
            return Err(malformed());
        }
        Ok(Self {
            host: host.trim_matches(['[', ']']).into(),
            port,
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if *port == NO_PORT {
            write!(out, "{host}")
        } else if host.contains(':') {
            write!(out, "[{host}]:{port}")
        } else {
            write!(out, "{host}:{port}")
        }
    }
}

/// Where Redis is and how to log in. `docs/redis.md` has the forms.
#[derive(Clone)]
pub struct RedisUrl {
    scheme: String,
    pub(super) nodes: Vec<Node>,
    /// The name of the master to ask the nodes for, if they are Sentinels.
    pub(super) master_name: Option<String>,
    pub(super) timeout: Duration,
    login: RedisConnectionInfo,
    sentinel_login: RedisConnectionInfo,
    tls: Option<TlsCertificates>,
}

fn invalid(problem: &str) -> Error {
    Error::options(format!("the Redis URL {problem}"))
}

fn decoded(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into()),
        Err(_) => Err(invalid("has an escape that is not UTF-8")),
    }
}

/// The pieces of `SCHEME://USER@HOSTS/PATH?QUERY`. A piece that is left out is empty.
struct Pieces<'a> {
    scheme: String,
    user: &'a str,
    hosts: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Pieces<'a> {
    fn of(url: &'a str) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_lowercase().replace("valkey", "redis");
        if !SCHEMES.contains(&scheme.as_str()) {
            let schemes = SCHEMES.join(":// ");
            return Err(invalid(&format!("must start with one of {schemes}://")));
        }
        // The user ends at the last `@`, so that no other sign in a password needs escaping.
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut pieces = Self {
            scheme,
            user,
            hosts: rest,
            path: "",
            query,
        };
        if pieces.scheme != "unix"
            && let Some((hosts, path)) = rest.split_once('/')
        {
            pieces.hosts = hosts;
            pieces.path = path;
        }
        Ok(pieces)
    }

    fn names_sentinels(&self) -> bool {
        self.scheme.ends_with("sentinel")
    }

    fn nodes(&self) -> Result<Vec<Node>> {
        if self.scheme == "unix" {
            let socket = Node {
                host: decoded(self.hosts)?,
                port: NO_PORT,
            };
            return Ok(vec![socket]);
        }
        let default_port = if self.names_sentinels() {
            SENTINEL_PORT
        } else {
            SERVER_PORT
        };
        self.hosts
            .split(',')
            .map(|host| Node::parse(host, default_port))
            .collect()
    }

    fn login(&self) -> Result<RedisConnectionInfo> {
        let mut name = self.user;
        let mut password = std::env::var(PASSWORD_VARIABLE).unwrap_or_default();
        if let Some((before, after)) = self.user.split_once(':') {
            name = before;
            password = decoded(after)?;
        }
        let mut login = anonymous_login();
        if !name.is_empty() {
            if password.is_empty() {
                return Err(invalid(&format!(
                    "needs USER:PASSWORD@ or :PASSWORD@, or set {PASSWORD_VARIABLE}"
                )));
            }
            login = login.set_username(decoded(name)?);
        }
        if !password.is_empty() {
            login = login.set_password(password);
        }
        Ok(login)
    }
}

fn anonymous_login() -> RedisConnectionInfo {
    RedisConnectionInfo::default().set_skip_set_lib_name()
}

impl std::str::FromStr for RedisUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let pieces = Pieces::of(text)?;
        let mut path = pieces.path.split('/').filter(|part| !part.is_empty());
        let mut master_name = None;
        if pieces.names_sentinels() {
            let Some(name) = path.next() else {
                return Err(invalid("needs the master's name after the Sentinels"));
            };
            master_name = Some(decoded(name)?);
        }
        let mut url = Self {
            scheme: pieces.scheme.clone(),
            nodes: pieces.nodes()?,
            master_name,
            timeout: DEFAULT_TIMEOUT,
            login: pieces.login()?,
            sentinel_login: anonymous_login(),
            tls: None,
        };
        if url.scheme.starts_with("rediss") {
            url.tls = Some(TlsCertificates {
                client_tls: None,
                root_cert: None,
            });
        }
        for database in path {
            url = url.with_setting("db", &decoded(database)?)?;
        }
        for setting in pieces.query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = setting.split_once('=').unwrap_or_default();
            url = url.with_setting(name, &decoded(value)?)?;
        }
        Ok(url)
    }
}

/// The client's own certificate and key, which start empty.
fn identity(tls: &mut TlsCertificates) -> &mut ClientTlsConfig {
    tls.client_tls.get_or_insert(ClientTlsConfig {
        client_cert: Vec::new(),
        client_key: Vec::new(),
    })
}

impl RedisUrl {
    fn with_setting(mut self, name: &str, value: &str) -> Result<Self> {
        let read_file = || std::fs::read(value).in_file(value);
        match (name, &mut self.tls) {
            ("db", _) => match value.parse() {
                Ok(database) => self.login = self.login.set_db(database),
                Err(_) => return Err(invalid("has a database that is no number")),
            },
            ("timeout", _) => match units::parse_duration(value) {
                Ok(timeout) if TIMEOUTS.contains(&timeout) => self.timeout = timeout,
                _ => return Err(invalid("needs a timeout from 10ms to 10m")),
            },
            ("sentinel_user", _) => self.sentinel_login = self.sentinel_login.set_username(value),
            ("sentinel_password", _) => {
                self.sentinel_login = self.sentinel_login.set_password(value);
            }
            ("ca", Some(tls)) => tls.root_cert = Some(read_file()?),
            ("cert", Some(tls)) => identity(tls).client_cert = read_file()?,
            ("key", Some(tls)) => identity(tls).client_key = read_file()?,
            _ => {
                return Err(invalid(
                    "takes db, timeout, sentinel_user and sentinel_password after `?`, \
                     and with rediss:// ca, cert and key",
                ));
            }
        }
        Ok(self)
    }

    /// How long one try may take, which leaves time to try again within the time-out.
    pub(super) fn patience(&self) -> Duration {
        self.timeout / 3
    }

    pub(super) fn connect_to_server(&self, node: &Node) -> RedisResult<Connection> {
        self.connect(node, &self.login, self.patience())
    }

    pub(super) fn connect_to_sentinel(
        &self,
        node: &Node,
        patience: Duration,
    ) -> RedisResult<Connection> {
        self.connect(node, &self.sentinel_login, patience)
    }

    fn connect(
        &self,
        node: &Node,
        login: &RedisConnectionInfo,
        patience: Duration,
    ) -> RedisResult<Connection> {
        let info = self
            .address_of(node)
            .into_connection_info()?
            .set_redis_settings(login.clone())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match &self.tls {
            Some(certificates) => {
                // The call fails, harmlessly, if the program has chosen a provider of its own.
                #[expect(
                    deprecated,
                    reason = "ring lacks only post-quantum key exchange, and builds much faster"
                )]
                let _ = rustls::crypto::ring::default_provider().install_default();
                Client::build_with_tls(info, certificates.clone())?
            }
            None => Client::open(info)?,
        };
        let connection = client.get_connection_with_timeout(patience)?;
        connection.set_read_timeout(Some(patience))?;
        connection.set_write_timeout(Some(patience))?;
        Ok(connection)
    }

    fn address_of(&self, node: &Node) -> ConnectionAddr {
        let Node { host, port } = node.clone();
        if port == NO_PORT {
            ConnectionAddr::Unix(host.into())
        } else if self.tls.is_some() {
            ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            }
        } else {
            ConnectionAddr::Tcp(host, port)
        }
    }

    /// Masks the passwords in `message`, since a server may quote what it was sent.
    pub(super) fn without_passwords(&self, mut message: String) -> String {
        for login in [&self.login, &self.sentinel_login] {
            if let Some(password) = login.password() {
                message = message.replace(&format!("'{password}'"), "***");
            }
        }
        message
    }
}

impl fmt::Display for RedisUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes: Vec<_> = self.nodes.iter().map(Node::to_string).collect();
        write!(out, "{}://{}", self.scheme, nodes.join(","))?;
        if let Some(master_name) = &self.master_name {
            write!(out, "/{master_name}")?;
        }
        if self.login.db() != 0 {
            write!(out, "/{}", self.login.db())?;
        }
        Ok(())
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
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
            let error = url.parse::<RedisUrl>().unwrap_err();
            assert!(!error.to_string().contains("s3cret"));
        }
    }
}
