// iree-compile types.mlir --iree-hal-target-device=local
//   --iree-hal-local-target-device-backends=vmvx -o types.vmfb
// iree-create-parameters --splat=w=4xf32=2 --output=types.irpa
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>, %a: tensor<4xbf16> {iree.abi.name = "a:0, b"}, %b: tensor<2xi1>,
    %c: tensor<2xui8>) -> (tensor<4xf32>, tensor<4xbf16>, tensor<2xi1>, tensor<2xui8>) {
  %w = util.global.load @w : tensor<4xf32>
  %sum = arith.addf %w, %x : tensor<4xf32>
  return %sum, %a, %b, %c : tensor<4xf32>, tensor<4xbf16>, tensor<2xi1>, tensor<2xui8>
}
