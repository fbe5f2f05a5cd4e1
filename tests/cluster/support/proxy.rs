//! An HTTP proxy on loopback whose tunnels all lead to one control plane.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::ControlPlane;

pub struct Proxy {
    pub address: SocketAddr,
    heard: Arc<Mutex<String>>,
}

impl Proxy {
    pub fn to(plane: &ControlPlane) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            heard: Arc::default(),
        };
        let (heard, server) = (proxy.heard.clone(), plane.url().replace("https://", ""));
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                heard
                    .lock()
                    .unwrap()
                    .extend(lines.take_while(|line| !line.is_empty()));
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                let server = TcpStream::connect(&server).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || io::copy(&mut from, &mut to));
                }
            }
        });
        proxy
    }

    /// The head of every CONNECT so far.
    pub fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }
}
