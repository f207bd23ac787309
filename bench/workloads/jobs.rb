# frozen_string_literal: true

# Sidekiq jobs without end. Some make new code each time, and a few are slow.

require 'erb'
require_relative '../../fixtures/support'

class RenderJob
  include Sidekiq::Worker

  def perform(number)
    view = Class.new
    template = ERB.new("<% 2000.times do |i| %><%= { i => #{number} }.to_json %><% end %>")
    template.def_method(view, "render_#{number}", "views/#{number}.erb")
    view.new.public_send("render_#{number}")
  end
end

class UpstreamJob
  include Sidekiq::Worker

  def perform(number)
    sleep (number % 500).zero? ? 3 : 0.05
  end
end

Sidekiq.configure_server do |config|
  config.on(:startup) do
    Thread.new do
      (1..).each do |number|
        [RenderJob, UpstreamJob].each { |job| job.perform_async(number) }
        sleep 0.03
      end
    end
  end
end
