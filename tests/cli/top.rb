# frozen_string_literal: true

# For `top`: a thread that naps, and one that works in `first_job` until a line comes, and then in
# `second_job` until another does. A third has a name that would retitle a terminal.

require_relative '../../fixtures/support'

def first_job
  Fixture.count_to(100_000)
  count = 0
  count += 1 while count < 20_000
end

def second_job
  Fixture.count_to(100_000)
end

napper = Fixture.thread('napper') { sleep }
Fixture.settle([napper, Fixture.thread("\e]2;taken\a") { Queue.new.pop }])
moved_on = false
worker = Fixture.thread('worker') { loop { moved_on ? second_job : first_job } }
Fixture.say(:ready)
Fixture.await
moved_on = true
Fixture.await
worker.kill
