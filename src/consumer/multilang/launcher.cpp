#include "consumer/multilang/launcher.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::multilang {
namespace {

/// These choose an identity or a server in Java, so that to pass over one would be to sign as somebody else, or to read
/// another stream.
void refuse_unsupported_option(const std::string& option) {
  static const std::map<std::string_view, std::string_view> variables = {
      {"-Daws.configFile", "AWS_CONFIG_FILE"},
      {"-Daws.sharedCredentialsFile", "AWS_SHARED_CREDENTIALS_FILE"},
      {"-Daws.roleArn", "AWS_ROLE_ARN"},
      {"-Daws.webIdentityTokenFile", "AWS_WEB_IDENTITY_TOKEN_FILE"},
      {"-Daws.containerCredentialsFullUri", "AWS_CONTAINER_CREDENTIALS_FULL_URI"},
      {"-Daws.containerCredentialsPath", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"},
      {"-Daws.endpointUrl", "AWS_ENDPOINT_URL"},
      {"-Daws.endpointUrlKinesis", "AWS_ENDPOINT_URL_KINESIS"},
      {"-Daws.endpointUrlDynamodb", "AWS_ENDPOINT_URL_DYNAMODB"},
      {"-Daws.endpointUrlCloudwatch", "AWS_ENDPOINT_URL_CLOUDWATCH"},
      {"-Daws.endpointUrlSts", "AWS_ENDPOINT_URL_STS"},
  };
  const auto found =
      std::ranges::find(variables, to_lower(option), [](const auto& entry) { return to_lower(entry.first); });
  if (found != variables.end()) {
    throw Error(Errc::invalid_argument, fmt::format("{} is not read here", option),
                fmt::format("set {} in its place", found->second));
  }
}

}  // namespace

std::vector<std::string> translate_java_command(std::vector<std::string> arguments) {
  const auto is_main_class = [](const std::string& word) { return word.ends_with(".multilang.MultiLangDaemon"); };
  if (arguments.empty() || !(arguments[0].starts_with('-') || is_main_class(arguments[0]))) return arguments;
  const auto main_class = std::ranges::find_if(arguments, is_main_class);
  if (main_class == arguments.end()) return arguments;

  std::vector<std::string> translated = {"multilang"};
  for (auto word = arguments.begin(); word != main_class; ++word) {
    if ((*word == "-cp" || *word == "-classpath" || *word == "--class-path") && word + 1 != main_class) {
      translated.insert(translated.end(), {"--class-path", *++word});
    } else {
      translated.push_back(word->starts_with("--class-path=") ? *word : "--jvm-option=" + *word);
    }
  }
  translated.insert(translated.end(), main_class + 1, arguments.end());
  return translated;
}

SystemProperties read_jvm_options(const std::vector<std::string>& options, const Logger& log) {
  const auto used = split("aws.accessKeyId aws.secretAccessKey aws.sessionToken aws.region aws.profile", ' ');
  SystemProperties system;
  for (const std::string& option : options) {
    const std::string name = option.substr(0, option.find('='));
    refuse_unsupported_option(name);
    if (name.starts_with("-D") && name != option && std::ranges::contains(used, name.substr(2))) {
      system[name.substr(2)] = option.substr(name.size() + 1);
    } else {
      log.info("{} has no meaning here: it is for the JVM", name);
    }
  }
  return system;
}

std::string find_properties_file(const std::string& name, const std::string& class_path) {
  for (const std::string_view folder : split(class_path, ':')) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) return path;
  }
  return name;
}

}  // namespace tailrace::multilang
