//! Where frames begin and end, and which reply fits which request.

use super::{Function, Operation};

/// How a PDU is wrapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    /// Transaction id, protocol, length and unit, then the PDU.
    Tcp,
    /// The unit, the PDU, then a CRC.
    Rtu,
}

/// The longest RTU frame.
pub(crate) const RTU_LIMIT: usize = 256;

/// The bit that turns a function code into an exception reply's.
pub(crate) const EXCEPTION: u8 = 0x80;

static CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_MODBUS);

pub(crate) fn crc_holds(frame: &[u8]) -> bool {
    // Over a frame and its own CRC, the CRC is zero.
    frame.len() >= 4 && CRC.checksum(frame) == 0
}

impl Framing {
    /// The number of bytes before the PDU. The last of them is the unit.
    pub(crate) fn header(self) -> usize {
        match self {
            Framing::Tcp => 7,
            Framing::Rtu => 1,
        }
    }

    pub(crate) fn pdu(self, frame: &[u8]) -> &[u8] {
        match self {
            Framing::Tcp => &frame[7..],
            Framing::Rtu => &frame[1..frame.len() - 2],
        }
    }

    /// Completes a header and a PDU with the length or the CRC.
    pub(crate) fn seal(self, frame: &mut Vec<u8>) {
        match self {
            Framing::Tcp => {
                let length = frame.len() as u16 - 6;
                frame[4..6].copy_from_slice(&length.to_be_bytes());
            }
            Framing::Rtu => frame.extend(CRC.checksum(frame).to_le_bytes()),
        }
    }
}

/// What stands at the start of a TCP stream.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum TcpFrame {
    Incomplete,
    Whole(usize),
    /// No frame, so the stream is out of step for good.
    Broken,
}

pub(crate) fn tcp_frame(bytes: &[u8]) -> TcpFrame {
    match *bytes {
        [_, _, 0, 0, 0, length @ 2..=254, ref rest @ ..] => match usize::from(length) {
            length if rest.len() >= length => TcpFrame::Whole(6 + length),
            _ => TcpFrame::Incomplete,
        },
        [_, _, _, _, _, _, ..] => TcpFrame::Broken,
        _ => TcpFrame::Incomplete,
    }
}

/// All that a good reply's PDU tells about its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// The function and the byte count.
    Read(u8, u8),
    /// The function, the address, and the value or the count.
    Write([u8; 5]),
}

impl Shape {
    pub(crate) fn of(operation: Operation, words: &[u16]) -> Shape {
        let Operation {
            function, count, ..
        } = operation;
        let tail = match function {
            Function::Read(table) => {
                let bytes = if table.has_bits() {
                    count.div_ceil(8)
                } else {
                    count * 2
                };
                return Shape::Read(function.code(), bytes as u8);
            }
            Function::WriteCoil if words[0] != 0 => 0xFF00,
            Function::WriteCoil | Function::WriteRegister => words[0],
            Function::WriteCoils | Function::WriteRegisters => count,
        };
        let ([a, b], [c, d]) = (operation.address.to_be_bytes(), tail.to_be_bytes());
        Shape::Write([function.code(), a, b, c, d])
    }

    /// The length of a good reply's PDU.
    pub(crate) fn length(self) -> usize {
        match self {
            Shape::Read(_, bytes) => 2 + usize::from(bytes),
            Shape::Write(_) => 5,
        }
    }

    /// If `bytes` begin as a reply or an exception to such a request does, that PDU's length.
    pub(crate) fn opens(self, bytes: &[u8]) -> Option<usize> {
        let (function, good) = match self {
            Shape::Read(function, count) => (function, bytes.get(..2) == Some(&[function, count])),
            Shape::Write(pdu) => (pdu[0], bytes.starts_with(&pdu)),
        };
        match good {
            true => Some(self.length()),
            false => (bytes.first() == Some(&(function | EXCEPTION))).then_some(2),
        }
    }

    /// Whether `pdu` acknowledges a write with this function, though perhaps with other numbers.
    pub(crate) fn is_like(self, pdu: &[u8]) -> bool {
        matches!(self, Shape::Write(own) if pdu.len() == own.len() && pdu[0] == own[0])
    }

    /// If `bytes` begin with a whole RTU frame from `unit` that fits, its length.
    pub(crate) fn rtu_frame(self, unit: u8, bytes: &[u8]) -> Option<usize> {
        let length = self.opens(bytes.strip_prefix(&[unit])?)? + 3;
        crc_holds(bytes.get(..length)?).then_some(length)
    }
}
