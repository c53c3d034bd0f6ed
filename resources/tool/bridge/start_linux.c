#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// As in bridge.go.
#define PATH "/run/wirelatch/bridge"
#define HOST "127.64.80.1"
enum { FD = 4, PORT = 6480, NETWORK = 'n', NAMES = 'w' };

// The kernel's headers may be missing, or older than these.
enum {
	CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446,
	PATH_BENEATH = 1,                       // LANDLOCK_RULE_PATH_BENEATH
	NAMING = 0x3fe0,                        // LANDLOCK_ACCESS_FS_REMOVE_FILE, every MAKE_, and REFER
	SET_FILTER = 1,                         // SECCOMP_SET_MODE_FILTER
	FILTER_FLAGS = 1 << 2 | 1 << 3 | 1 << 5 // SECCOMP_FILTER_FLAG_SPEC_ALLOW, NEW_LISTENER and WAIT_KILLABLE_RECV
};

// must passes a call's result on, unless it failed.
static int must(long result, const char *step) {
	if (result < 0) {
		fprintf(stderr, "wirelatch: the tool was not run, since its sandbox could not %s: %s; tell the operator\n", step, strerror(errno));
		_exit(1);
	}
	return result;
}

// arguments reads them from /proc, since only glibc gives them to a constructor. There are at least three.
static char **arguments(void) {
	const char *step = "read its arguments";
	FILE *file = fopen("/proc/self/cmdline", "re");
	must(file ? 0 : -1, step);
	char **args = NULL;
	for (size_t count = 0, room = 0;; count++) {
		if (count == room) {
			args = realloc(args, (room = 2 * room + 16) * sizeof *args);
			must(args ? 0 : -1, step);
		}
		size_t size = 0;
		args[count] = NULL;
		if (getdelim(&args[count], &size, 0, file) < 0) {
			must(feof(file) && count >= 3 ? 0 : -1, step);
			args[count] = NULL;
			return args;
		}
	}
}

static int open_folder(const char *path) { return must(open(path, O_PATH | O_CLOEXEC), "open a folder"); }

static int listen_inside(void) {
	const char *step = "listen for the tool's connections";
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr.s_addr = inet_addr(HOST)};
	int fd = must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), step);
	must(bind(fd, (struct sockaddr *)&address, sizeof address), step);
	must(listen(fd, SOMAXCONN), step);
	return fd;
}

// surrender_names takes from this process, and from all that it starts, the right to make,
// move or remove a name outside /tmp and /dev. Each such call is instead reported on the
// listener, for a sandbox.NameGuard to carry out. Since Landlock refuses whatever the guard
// has not done itself, nothing is gained by changing a path after the guard has read it.
static int surrender_names(void) {
	const char *step = "guard the names that the tool makes", *unguarded[] = {"/tmp", "/dev"};
	uint64_t handled = NAMING;
	long ruleset = must(syscall(CREATE_RULESET, &handled, sizeof handled, 0L), step);
	for (size_t i = 0; i < sizeof unguarded / sizeof *unguarded; i++) {
		struct { uint64_t allowed; int32_t folder; } rule = {NAMING, open_folder(unguarded[i])};
		must(syscall(ADD_RULE, ruleset, (long)PATH_BENEATH, &rule, 0L), step);
	}
	must(syscall(RESTRICT_SELF, ruleset, 0L), step);

	uint64_t filter[256]; // the kernel refuses one that is cut short
	struct { unsigned short length; uint64_t *filter; } program = {must(read(FD, filter, sizeof filter), step) / sizeof *filter, filter};
	return must(syscall(SYS_seccomp, (long)SET_FILTER, (long)FILTER_FLAGS, &program), step);
}

// hand_out sends the descriptors that are wanted. The tool inherits none of them.
static void hand_out(const char *wanted) {
	int fds[3], count = 0;
	if (strchr(wanted, NETWORK)) {
		fds[count++] = listen_inside();
	}
	if (strchr(wanted, NAMES)) {
		fds[count++] = surrender_names();
		fds[count++] = open_folder("/");
	}
	size_t size = count * sizeof *fds;
	union { char room[CMSG_SPACE(sizeof fds)]; struct cmsghdr header; } control = {0};
	control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(&control.header), fds, size);
	struct msghdr message = {.msg_iov = &(struct iovec){"", 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_SPACE(size)};
	must(sendmsg(FD, &message, 0), "reach the backend");
	close(FD);
}

__attribute__((constructor)) static void bridge(void) {
	const char *program = (const char *)getauxval(AT_EXECFN);
	if (program && strcmp(program, PATH) == 0) {
		char **args = arguments();
		hand_out(args[1]);
		must(execv(args[2], args + 2), "start it");
	}
}
