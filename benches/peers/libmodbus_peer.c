/* libmodbus doing the benchmarks' work.
 *
 * Usage: libmodbus_peer read|follow 127.0.0.1:PORT
 */
#include <modbus/modbus.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    modbus_t *link = modbus_new_tcp("127.0.0.1", atoi(strchr(argv[2], ':') + 1));
    modbus_set_response_timeout(link, 60, 0);
    if (modbus_connect(link) < 0) return 1;

    if (strcmp(argv[1], "read") == 0) {
        uint16_t registers[10];
        while (modbus_read_registers(link, 0, 10, registers) == 10) {}
    } else {
        uint8_t coils[2];
        while (modbus_read_bits(link, 0, 2, coils) == 2) {
            if (coils[0] != coils[1]) modbus_write_bit(link, 1, coils[0]);
            else usleep(1000);
        }
    }
    return 1;
}
