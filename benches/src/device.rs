//! A Modbus TCP device that answers only when told to. Every client is timed from here, at the
//! wire, and one whose request is left unanswered sleeps while the others have their turns.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::process::{PATIENCE, eventually};

/// Every request in these benchmarks is this long.
pub type Request = [u8; 12];

pub const WRITE_COIL: u8 = 5;

/// The reply from a device with these coils, whose first register is `first`.
pub fn reply(request: &Request, coils: u8, first: u16) -> Vec<u8> {
    let mut reply = request[..8].to_vec();
    match request[7] {
        1 => reply.extend([1, coils]),
        3 => {
            reply.push(2 * request[11]);
            reply.extend(first.to_be_bytes());
            reply.resize(9 + 2 * usize::from(request[11]), 0);
        }
        WRITE_COIL => reply.extend(&request[8..]),
        function => panic!("function {function} was not expected"),
    }
    reply[5] = reply.len() as u8 - 6;
    reply
}

pub struct Device {
    stream: TcpStream,
    request: Request,
    /// Coil 0.
    pub button: bool,
    /// Coil 1.
    pub lamp: bool,
}

impl Device {
    /// Waits for the client that `start` points at the given address, and gives that too.
    pub fn for_client<T>(start: impl FnOnce(&str) -> T) -> (Device, T) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let client = start(&listener.local_addr().unwrap().to_string());
        let (stream, _) = eventually(|| listener.accept().ok());
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let device = Device {
            stream,
            request: Request::default(),
            button: false,
            lamp: false,
        };
        (device, client)
    }

    /// Waits for a request, and gives its function.
    pub fn receive(&mut self) -> u8 {
        self.stream.read_exact(&mut self.request).unwrap();
        if self.request[7] == WRITE_COIL {
            self.lamp = self.request[10] != 0;
        }
        self.request[7]
    }

    pub fn answer(&mut self) {
        let coils = u8::from(self.button) | u8::from(self.lamp) << 1;
        self.stream
            .write_all(&reply(&self.request, coils, 0))
            .unwrap();
    }

    /// Answers the last request, and waits for the next.
    pub fn exchange(&mut self) -> u8 {
        self.answer();
        self.receive()
    }
}
