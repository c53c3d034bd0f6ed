// starter WAY PROGRAM ARGS... starts a program in one of the ways that a shell does not.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *way;
static char **args;

static int is(const char *name) { return strcmp(way, name) == 0; }

static void *start(void *unused) {
	execv(args[0], args);
	return NULL;
}

// change waits for a line, by when the call has been judged.
static void *change(void *unused) {
	getchar();
	if (is("change-argument")) args[1][0] = 'X';
	if (is("change-program")) args[0][strlen(args[0]) - 1] = '2';
	if (is("change-folder")) chdir("/");
	puts("changed");
	fflush(stdout);
	return NULL;
}

#ifdef __x86_64__
static void start32(void) {
	unsigned *list = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	char *text = (char *)(list + 16);
	for (int i = 0; args[i]; i++) {
		list[i] = (unsigned long)text;
		text = stpcpy(text, args[i]) + 1;
	}
	if (is("x32")) {
		syscall(0x40000000 | 520, list[0], list, 0);
		return;
	}
	int result;
	asm volatile("int $0x80" : "=a"(result) : "a"(11), "b"(list[0] | 1ul << 40), "c"(list), "d"(0) : "memory");
	errno = -result;
}
#endif

int main(int count, char **words) {
	pthread_t thread;
	char path[64];
	int status;
	way = words[1], args = words + 2;
	int fd = open(args[0], O_RDONLY);
	if (is("thread")) {
		pthread_create(&thread, NULL, start, NULL);
		pthread_join(thread, NULL);
		return 1;
	} else if (is("vfork")) {
		if (vfork() == 0) start(NULL), _exit(1);
		wait(&status);
		return status != 0;
	} else if (is("search")) {
		execvp(args[0], args);
	} else if (is("descriptor")) {
		fexecve(fd, args, environ);
	} else if (is("folder")) {
		syscall(SYS_execveat, open("/", O_PATH), args[0] + 1, args, environ, 0);
	} else if (is("proc") || is("dev")) {
		sprintf(path, is("proc") ? "/proc/self/fd/%d" : "/dev/fd/%d", fd);
		execv(path, args);
	} else if (is("memory")) {
		int copy = memfd_create("/../usr/bin/ls", 0);
		sendfile(copy, fd, NULL, 1 << 30);
		fexecve(copy, args, environ);
	} else if (is("retry")) { // the kernel fails each of these after it has been allowed
		for (int i = 0; i < 100; i++)
			if (syscall(SYS_execve, args[0], args, 1), errno != EFAULT) return perror("retry"), 1;
		start(NULL);
	} else if (is("listen")) {
		struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
		struct sock_fprog program = {1, &allow};
		puts("ready"), fflush(stdout), getchar();
		if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program) < 0) perror("listener");
		start(NULL);
#ifdef __x86_64__
	} else if (is("i386") || is("x32")) {
		start32();
#endif
	} else {
		pthread_create(&thread, NULL, change, NULL);
		start(NULL);
	}
	perror("starter");
	return 1;
}
