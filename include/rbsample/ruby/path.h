/*
 * Paths from a frame to a value, written much as in Ruby: `self.@request.@env["PATH_INFO"]`.
 *
 * A path starts with `self`, a local's name or, in a C method, `argument(0)`. Any steps follow:
 *
 *     .@name    an instance variable        ["key"]   a Hash's value for a String
 *     .name     a Struct's member           [:key]    a Hash's value for a Symbol
 *     .class    the object's class          [0] [-1]  an Array's element
 */
#pragma once

#include "rbsample/ruby/frame_values.h"

/* It does not change, and serves any VM. */
struct ruby_path;

/* NULL on failure. The error quotes the path, and says where in it the mistake is. */
struct ruby_path *ruby_path_parse(const char *text, struct error *error);
void ruby_path_free(struct ruby_path *path);

/* Both of the next two, one after the other. */
enum ruby_lookup ruby_path_follow(struct ruby_vm *vm, const struct ruby_path *path,
                                  const struct ruby_frame *frame, ruby_value *value);
/* The value that the path starts from. It seldom needs a read, so it suits ruby_frame_call. */
enum ruby_lookup ruby_path_start(struct ruby_vm *vm, const struct ruby_path *path,
                                 const struct ruby_frame *frame, ruby_value *value);
/* Takes the path's steps from `*value`, and leaves there the value that they lead to. */
enum ruby_lookup ruby_path_continue(struct ruby_vm *vm, const struct ruby_path *path,
                                    ruby_value *value);
