/*
 * Running programs. Each starts in the test's folder, in a process group of its own that is killed
 * when the test ends. For a variable, run `env NAME=value PROGRAM`.
 */
#pragma once

#include "support/test.h"

/* The words of a command. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct outcome {
    int status; /* 128+N for signal N */
    const char *out;
    const char *err;
};

struct child {
    pid_t pid;
    const char *pid_text;
    const char *command;
    const char *out_path;
    const char *err_path;
    int input;
    int status;      /* -1 until it has been finished */
    size_t consumed; /* of its output, by child_wait_line */
};

/* Both lists, one after the other. */
const char *const *args_join(const char *const *first, const char *const *second);

struct child *child_start(const char *const *args) __attribute__((returns_nonnull));
/* Waits for the next line of output that starts with `prefix`. Gives the rest, less one space. */
const char *child_wait_line(struct child *child, const char *prefix);
/* Waits until all its threads are blocked at once. A program says "ready" a moment before that. */
void child_wait_blocked(struct child *child);
/* Writes a line to its standard input. */
void child_send(struct child *child, const char *line);
bool child_is_alive(const struct child *child);
/* Closes its standard input and waits for its end. A sanitizer's report fails the test. */
struct outcome child_finish(struct child *child);
/* The same, and fails unless the status is 0. */
struct outcome child_succeed(struct child *child);

struct outcome command_run(const char *const *args);
/* Fails unless the status is 0. Gives the standard output. */
const char *command_output(const char *const *args);
