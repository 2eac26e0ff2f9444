/* A Modbus server on libmodbus, as unit 7, with the same tables as pymodbus_server.py.
 *
 * Usage: libmodbus_server tcp | libmodbus_server rtu PORT
 * Once it is ready it prints its address or port.
 */
#include <errno.h>
#include <modbus/modbus.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { UNIT = 7, SIZE = 300 };

int main(int argc, char **argv) {
    int tcp = argc == 2 && strcmp(argv[1], "tcp") == 0;
    if (!tcp && argc != 3) return 2;

    modbus_mapping_t *map = modbus_mapping_new(SIZE, SIZE, SIZE, SIZE);
    for (int n = 0; n < SIZE; n++) {
        map->tab_input_bits[n] = n % 3 == 0;
        map->tab_input_registers[n] = 1000 + n;
    }

    modbus_t *link = tcp ? modbus_new_tcp("127.0.0.1", 0) : modbus_new_rtu(argv[2], 115200, 'N', 8, 1);
    modbus_set_slave(link, UNIT);
    if (tcp) {
        int listener = modbus_tcp_listen(link, 1);
        struct sockaddr_in address;
        socklen_t length = sizeof address;
        if (getsockname(listener, (struct sockaddr *)&address, &length) < 0) return 1;
        printf("127.0.0.1:%d\n", ntohs(address.sin_port));
        fflush(stdout);
        if (modbus_tcp_accept(link, &listener) < 0) return 1;
    } else {
        if (modbus_connect(link) < 0) return 1;
        puts(argv[2]);
        fflush(stdout);
    }

    uint8_t request[MODBUS_MAX_ADU_LENGTH];
    for (;;) {
        int length = modbus_receive(link, request);
        if (length > 0) modbus_reply(link, request, length, map);
        if (length < 0 && errno < MODBUS_ENOBASE && errno != ETIMEDOUT) return 0;
    }
}
