//! The device's side of Modbus, for the simulators.

use super::frame::{EXCEPTION, RTU_LIMIT, crc_holds};
use super::{Exception, Function, Operation, Table};
use crate::ModbusSimulator;

/// What stands at the start of an RTU stream of requests.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum RtuRequest {
    Incomplete,
    Whole(usize),
    Corrupt,
}

pub(crate) fn rtu_request(bytes: &[u8]) -> RtuRequest {
    let counted = |at: usize| bytes.get(at).map(|count| at + 3 + usize::from(*count));
    let length = match bytes.get(1) {
        None => None,
        Some(1..=6) => Some(8),
        Some(15 | 16) => counted(6),
        Some(23) => counted(10),
        // The length of an unknown function shows only in its CRC.
        Some(_) => (crc_holds(bytes) || bytes.len() >= RTU_LIMIT).then_some(bytes.len()),
    };
    match length.and_then(|length| bytes.get(..length)) {
        None => RtuRequest::Incomplete,
        Some(frame) if crc_holds(frame) => RtuRequest::Whole(frame.len()),
        Some(_) => RtuRequest::Corrupt,
    }
}

/// Has `device` act on a request's PDU, which is not empty, and appends the reply's PDU.
/// False if it stays silent.
pub(crate) fn serve(device: &mut dyn ModbusSimulator, pdu: &[u8], reply: &mut Vec<u8>) -> bool {
    let quirks = device.quirks();
    if quirks.deaf {
        return false;
    }
    let result = match quirks.functions.contains(&pdu[0]) {
        true => act(device, pdu, reply),
        false => Err(Exception::FUNCTION),
    };
    if let Err(exception) = result {
        reply.extend([pdu[0] | EXCEPTION, exception.0]);
    }
    result.is_ok() || quirks.exceptions
}

fn act(device: &mut dyn ModbusSimulator, pdu: &[u8], reply: &mut Vec<u8>) -> Result<(), Exception> {
    let [code, a, b, c, d, ref rest @ ..] = *pdu else {
        return Err(Exception::VALUE);
    };
    let (address, count) = (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]));
    let checked = |function| {
        let operation = Operation::new(function, address, count.into());
        operation.check().map(|()| operation)
    };
    let tables = [
        Table::Coil,
        Table::DiscreteInput,
        Table::HoldingRegister,
        Table::InputRegister,
    ];
    match (code, rest) {
        (1..=4, []) => {
            let operation = checked(Function::Read(tables[usize::from(code - 1)]))?;
            return read(device, code, operation, reply);
        }
        (5, []) if matches!(count, 0 | 0xFF00) => {
            device.write(Table::Coil, address, &[count >> 15])?
        }
        (6, []) => device.write(Table::HoldingRegister, address, &[count])?,
        (15, _) => write(device, checked(Function::WriteCoils)?, rest)?,
        (16, _) => write(device, checked(Function::WriteRegisters)?, rest)?,
        (23, &[a, b, c, d, ref data @ ..]) => {
            let operation = checked(Function::Read(Table::HoldingRegister))?;
            let (address, count) = (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]));
            let written = Operation::new(Function::WriteRegisters, address, count.into());
            written.check()?;
            write(device, written, data)?;
            return read(device, code, operation, reply);
        }
        _ => return Err(Exception::VALUE),
    }
    let [a, b] = if device.quirks().odd_replies {
        [0, 0]
    } else {
        [a, b]
    };
    reply.extend([code, a, b, c, d]);
    Ok(())
}

fn read(
    device: &mut dyn ModbusSimulator,
    code: u8,
    operation: Operation,
    reply: &mut Vec<u8>,
) -> Result<(), Exception> {
    let (table, count) = (operation.function.table(), usize::from(operation.count));
    // Most reads are short, and virtual time makes a million of them a second.
    let (mut short, mut long) = ([0; 16], Vec::new());
    let words = short.get_mut(..count).unwrap_or_else(|| {
        long.resize(count, 0);
        &mut long
    });
    device.read(table, operation.address, words)?;
    if table.has_bits() {
        let pack = |bits: &[u16]| {
            bits.iter()
                .rfold(0, |byte, bit| byte << 1 | u8::from(*bit != 0))
        };
        reply.extend([code, count.div_ceil(8) as u8]);
        reply.extend(words.chunks(8).map(pack));
    } else {
        reply.extend([code, 2 * count as u8]);
        reply.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    }
    Ok(())
}

/// `data` is a byte count and that many bytes.
fn write(
    device: &mut dyn ModbusSimulator,
    operation: Operation,
    data: &[u8],
) -> Result<(), Exception> {
    let (table, count) = (operation.function.table(), usize::from(operation.count));
    let size = if table.has_bits() {
        count.div_ceil(8)
    } else {
        2 * count
    };
    let data = data
        .strip_prefix(&[size as u8])
        .filter(|data| data.len() == size);
    let data = data.ok_or(Exception::VALUE)?;
    let word = |n: usize| match table.has_bits() {
        true => u16::from(data[n / 8] >> (n % 8) & 1),
        false => u16::from_be_bytes([data[2 * n], data[2 * n + 1]]),
    };
    device.write(
        table,
        operation.address,
        &(0..count).map(word).collect::<Vec<_>>(),
    )
}
